/* Actions on a queue in memory, and listings of it, while the queue changes. */
#include "broker/action/action.h"
#include "broker/queue/walk.h"
#include "requests.h"

struct result {
    bool has_ended;
    json_int_t moved; /* -1 after a failure */
};

static void on_done(void *context, json_t *report, const char *failure)
{
    *(struct result *)context =
        (struct result){true, failure ? -1 : json_integer_value(json_object_get(report, "moved"))};
}

static void move_all(const char *source, const char *target, struct result *result)
{
    json_t *body = json_pack("{s:b, s:s}", "all", true, "to", target);
    struct action_order order = {ACTION_MOVE, fixture_queue(source), body, NULL, on_done, result};
    EXPECT_NUMBER(action_start(&order).code, REPLY_NONE);
    json_decref(body);
}

CONVERSATION(move_that_the_store_has_outlasts_its_source_and_the_moves_behind_it)
{
    declare_queue(client, "source", false, "x-expires=1000");
    declare_queue(client, "target", true, "");
    publish_each(client, "source", "one");
    struct result first = {0};
    struct result second = {0};
    move_all("source", "target", &first);
    move_all("source", "target", &second);
    pass_time(2000);
    EXPECT(!fixture_queue("source"));
    EXPECT_NUMBER(second.moved, -1);
    EXPECT(!first.has_ended);
    store_commit();
    pass_time(10);
    EXPECT_NUMBER(first.moved, 1);
}

CONVERSATION(entry_outlasts_any_number_of_listings_that_stand_at_it)
{
    declare_queue(client, "jobs", false, "");
    publish_each(client, "jobs", "one");
    struct walk walks[256];
    struct listed_message listed;
    for (size_t i = 0; i < COUNT_OF(walks); i++) {
        walk_start(&walks[i], fixture_queue("jobs"), 0);
        EXPECT_NUMBER(walk_next(&walks[i], &listed), WALK_MESSAGE);
    }
    HOLDS(client, "jobs", "one");
    if (!EXPECT(memory_used() > 0))
        return;
    for (size_t i = 0; i < COUNT_OF(walks); i++)
        walk_end(&walks[i]);
}
