#include "cli/commands/dlq.h"

#include "base/memory.h"
#include "cli/console/listing.h"
#include "codec/json.h"

#define LETTERS(invocation, action)                                                                \
    API_PATH("pgque", "queues", invocation_vhost(invocation), (invocation)->operands[0],           \
             "dead-letters", action)

enum { SHOWN_BYTES = 60 };

static const struct command_flag count_flag = {"--count", "N",
                                               "list this many, up to 1000 (default 100)"};
static const struct command_flag after_flag = {"--after", "ID", "start after this dead letter"};
static const struct command_flag all_flag = {"--all", NULL, "all of the queue's dead letters"};
static const struct command_flag everyone_flag = {
    "--everyone", NULL, "to all subscribers, and not only to who gave each up"};

static bool explain_failure(struct invocation *invocation)
{
    if (invocation->api.status == STATUS_NOT_FOUND)
        problem_set(&invocation->problem,
                    "there is no durable queue %s in vhost %s; see pgque-amqp status",
                    invocation->operands[0], invocation_vhost(invocation));
    return false;
}

static void shorten_payload(json_t *letter)
{
    const char *payload = json_string_value(json_object_get(letter, "payload"));
    if (!payload || strlen(payload) <= SHOWN_BYTES)
        return;
    struct bytes start = bytes_cut_between_characters(bytes_of_text(payload), SHOWN_BYTES);
    json_object_set_new(letter, "payload", json_sprintf("%.*s...", PRINT_BYTES(start)));
}

static bool list_letters(struct invocation *invocation)
{
    const struct arguments *arguments = &invocation->arguments;
    int64_t count;
    int64_t after;
    if (!bytes_to_integer(bytes_of_text(arguments_value(arguments, &count_flag, "100")), &count) ||
        !bytes_to_integer(bytes_of_text(arguments_value(arguments, &after_flag, "0")), &after))
        return invocation_refuse(invocation,
                                 "invalid value for --count or --after; give a whole number");
    char *query = format_text("?count=%lld&after=%lld", (long long)count, (long long)after);
    json_t *letters = api_query(&invocation->api, LETTERS(invocation, NULL), query);
    free(query);
    if (!letters)
        return explain_failure(invocation);
    if (invocation_flag(invocation, &json_flag)) {
        listing_print_json(letters);
    } else {
        for (size_t i = 0; i < json_array_size(letters); i++)
            shorten_payload(json_array_get(letters, i));
        listing_print_table(letters, COLUMNS("id", "time", "reason", "consumer", "routing_key",
                                             "payload_bytes", "payload_encoding", "payload"));
    }
    json_decref(letters);
    return true;
}

/* NULL unless each word is a number. */
static json_t *read_ids(const char *const *words)
{
    json_t *ids = json_array();
    for (int64_t id; *words; words++) {
        if (!bytes_to_integer(bytes_of_text(*words), &id)) {
            json_decref(ids);
            return NULL;
        }
        json_array_append_new(ids, json_integer(id));
    }
    return ids;
}

static bool clear_letters(struct invocation *invocation, const char *action, const char *verb)
{
    bool takes_all = invocation_flag(invocation, &all_flag);
    if (takes_all == (invocation->operands[1] != NULL))
        return invocation_refuse(invocation,
                                 "it is unclear which dead letters are meant; give ids or --all");
    json_t *body = takes_all ? json_pack("{s:b}", "all", true)
                             : json_pack("{s:o}", "ids", read_ids(invocation->operands + 1));
    if (!body)
        return invocation_refuse(invocation, "an id is not a number; see pgque-amqp dlq list");
    if (invocation_flag(invocation, &everyone_flag))
        json_object_set_new(body, "to", json_string("everyone"));
    json_t *answer;
    if (!api_post(&invocation->api, LETTERS(invocation, action), body, &answer))
        return explain_failure(invocation);
    if (invocation_flag(invocation, &json_flag))
        listing_print_json(answer);
    else
        printf("%s %lld\n", verb, (long long)json_number_at(answer, verb));
    json_decref(answer);
    return true;
}

static bool replay_letters(struct invocation *invocation)
{
    return clear_letters(invocation, "replay", "replayed");
}

static bool purge_letters(struct invocation *invocation)
{
    return clear_letters(invocation, "purge", "purged");
}

const struct command dlq_commands[] = {
    {"dlq list",
     "QUEUE",
     "list a queue's dead letters, oldest first",
     list_letters,
     {&vhost_flag, &count_flag, &after_flag, &json_flag, API_FLAGS}},
    {"dlq replay",
     "QUEUE [ID...]",
     "send dead letters again, as far as the queue has room",
     replay_letters,
     {&vhost_flag, &all_flag, &everyone_flag, &json_flag, API_FLAGS}},
    {"dlq purge",
     "QUEUE [ID...]",
     "delete dead letters",
     purge_letters,
     {&vhost_flag, &all_flag, &json_flag, API_FLAGS}},
    {0},
};
