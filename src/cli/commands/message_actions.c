#include "cli/commands/message_actions.h"

#include "cli/console/listing.h"
#include "codec/json.h"

enum { PATIENCE_SECONDS = 24 * 3600 }; /* the answer comes after one transaction of any size */

const struct command_flag all_messages_flag = {"--all", NULL, "all of the queue's messages"};
const struct command_flag to_queue_flag = {"--to", "QUEUE", "the queue that gets them"};
const struct command_flag subscribers_flag = {"--subscribers", NULL,
                                              "SQL subscribers get them too"};

static void print_left(const char *reason, const json_t *left)
{
    const json_t *ids = json_object_get(left, "ids");
    int64_t count = json_number_at(left, "count");
    printf("left %lld, %s:", (long long)count, reason);
    for (size_t i = 0; i < json_array_size(ids); i++)
        printf(" %lld", json_integer_value(json_array_get(ids, i)));
    puts(count > (int64_t)json_array_size(ids) ? " ..." : "");
}

static void print_report(json_t *report, const char *count_key)
{
    json_t *left = json_object_get(report, "left");
    printf("%s %lld\n", count_key, (long long)json_number_at(report, count_key));
    for (void *at = json_object_iter(left); at; at = json_object_iter_next(left, at))
        print_left(json_object_iter_key(at), json_object_iter_value(at));
}

static bool act(struct invocation *invocation, const char *verb, const char *count_key)
{
    json_t *body = invocation_filter(invocation, invocation->operands + 1);
    if (!body || !invocation_add_text(invocation, &to_queue_flag, body, "to")) {
        json_decref(body);
        return false;
    }
    if (invocation_flag(invocation, &all_messages_flag))
        json_object_set_new(body, "all", json_true());
    if (invocation_flag(invocation, &subscribers_flag))
        json_object_set_new(body, "subscribers", json_true());
    invocation->api.timeout_seconds = PATIENCE_SECONDS;
    json_t *report;
    if (!api_post(&invocation->api, MESSAGES_PATH(invocation, verb), body, &report))
        return false;
    if (invocation_flag(invocation, &json_flag))
        listing_print_json(report);
    else
        print_report(report, count_key);
    json_decref(report);
    return true;
}

static bool check_choice(struct invocation *invocation)
{
    json_t *filter = invocation_filter(invocation, invocation->operands + 1);
    if (!filter)
        return false;
    bool is_named = json_object_size(filter) > 0;
    json_decref(filter);
    return is_named != (invocation_flag(invocation, &all_messages_flag) != NULL) ||
           invocation_refuse(
               invocation,
               "it is unclear which messages are meant; give ids or a filter, or --all");
}

bool remove_messages(struct invocation *invocation)
{
    return check_choice(invocation) && act(invocation, "remove", "removed");
}

bool move_messages(struct invocation *invocation)
{
    return invocation_need(invocation, &to_queue_flag) && check_choice(invocation) &&
           act(invocation, "move", "moved");
}

bool return_messages(struct invocation *invocation)
{
    return act(invocation, "return", "returned");
}

bool replay_messages(struct invocation *invocation)
{
    return check_choice(invocation) && act(invocation, "replay", "replayed");
}
