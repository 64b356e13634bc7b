#include "cli/commands/message_list.h"

#include <unistd.h>

#include "base/memory.h"
#include "base/printable.h"
#include "cli/console/listing.h"
#include "codec/json.h"

enum { SHOWN_BYTES = 60, PAGE_COUNT = 1000 };

const struct command_flag message_count_flag = {"--count", "N", "list this many (default 100)"};
const struct command_flag message_after_flag = {"--after", "ID", "start after this message"};

/* Adds pages to `messages` until it has `count`, or the server has no more. */
static bool fetch_pages(struct api_client *api, const char *const *path, json_t *parameters,
                        int64_t count, json_t *messages)
{
    for (int64_t wanted; (wanted = count - (int64_t)json_array_size(messages)) > 0;) {
        json_object_set_new(parameters, "count",
                            json_sprintf("%d", wanted < PAGE_COUNT ? (int)wanted : PAGE_COUNT));
        json_t *page = api_get_with(api, path, parameters);
        if (!page)
            return false;
        bool is_list = json_array_extend(messages, page) == 0;
        json_decref(page);
        if (!is_list)
            return problem_set(api->problem,
                               "the answer is not a list; check that --url names the API");
        if (!api->continuation)
            break;
        json_object_set_new(parameters, "after", json_string(api->continuation));
    }
    return true;
}

static void shorten_body(json_t *message)
{
    struct buffer body = {0};
    buffer_add_from_base64(&body, json_bytes(message, "body"));
    struct bytes start = bytes_cut_between_characters(buffer_bytes(&body), SHOWN_BYTES);
    char text[PRINTABLE_SIZE(SHOWN_BYTES)];
    printable_write(text, start);
    json_object_set_new(message, "body",
                        json_sprintf("%s%s", text, start.size < body.size ? "..." : ""));
    buffer_free(&body);
}

static void print_messages(const struct invocation *invocation, json_t *messages,
                           const char *const *columns)
{
    if (invocation_flag(invocation, &json_flag)) {
        listing_print_json(messages);
        return;
    }
    for (size_t i = 0; i < json_array_size(messages); i++)
        shorten_body(json_array_get(messages, i));
    listing_print_table(messages, columns);
}

/* The column `body` of a table has the start of the body. */
static bool list_at(struct invocation *invocation, const char *const *path,
                    const char *const *columns)
{
    const char *digits = arguments_value(&invocation->arguments, &message_count_flag, "100");
    int64_t count;
    if (!bytes_to_integer(bytes_of_text(digits), &count) || count < 1)
        return invocation_refuse(invocation, "invalid value for --count; give a number from 1");
    json_t *parameters = invocation_filter(invocation, (const char *const[]){NULL});
    if (!parameters)
        return false;
    const char *after = invocation_flag(invocation, &message_after_flag);
    if (after)
        json_object_set_new(parameters, "after", json_from_bytes(bytes_of_text(after)));
    json_t *messages = json_array();
    bool is_fetched = fetch_pages(&invocation->api, path, parameters, count, messages);
    if (is_fetched)
        print_messages(invocation, messages, columns);
    json_decref(messages);
    json_decref(parameters);
    return is_fetched;
}

bool list_messages(struct invocation *invocation)
{
    if (invocation_flag(invocation, &delayed_exchange_flag))
        return list_at(
            invocation, MESSAGES_PATH(invocation, NULL),
            COLUMNS("id", "due_at", "published_at", "routing_key", "body_bytes", "body"));
    return list_at(
        invocation, MESSAGES_PATH(invocation, NULL),
        COLUMNS("id", "state", "published_at", "deliveries", "routing_key", "body_bytes", "body"));
}

bool find_messages(struct invocation *invocation)
{
    if (!invocation_flag(invocation, &message_id_flag) &&
        !invocation_flag(invocation, &correlation_id_flag))
        return invocation_refuse(invocation,
                                 "there is nothing to find; give --message-id or --correlation-id");
    return list_at(
        invocation, API_PATH("pgque", "vhosts", invocation_vhost(invocation), "messages"),
        COLUMNS("queue", "id", "state", "published_at", "routing_key", "body_bytes", "body"));
}

static void print_for_terminal(struct bytes body)
{
    while (body.size) {
        const uint8_t *end = memchr(body.data, '\n', body.size);
        struct bytes line = bytes_at(body.data, end ? (size_t)(end - body.data) : body.size);
        char *text = allocate(PRINTABLE_SIZE(line.size));
        printable_write(text, line);
        puts(text);
        free(text);
        body = bytes_after(body, line.size + (end != NULL));
    }
}

bool print_message_body(struct invocation *invocation)
{
    struct buffer body = {0};
    bool is_fetched = api_download(
        &invocation->api, MESSAGES_PATH(invocation, invocation->operands[1], "body"), &body);
    if (is_fetched && isatty(STDOUT_FILENO))
        print_for_terminal(buffer_bytes(&body));
    else if (is_fetched && body.size)
        fwrite(body.data, 1, body.size, stdout);
    buffer_free(&body);
    return is_fetched;
}
