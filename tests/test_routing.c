#include "requests.h"
#include "table_text.h"

static void declare_bound(struct test_client *client, const char *queue, const char *exchange,
                          const char *key, const char *arguments)
{
    declare_queue(client, queue, false, "");
    bind_queue(client, queue, exchange, key, arguments);
}

CONVERSATION(direct_matches_the_whole_key_until_unbound)
{
    declare_bound(client, "red", "amq.direct", "red", "");
    declare_bound(client, "warm", "amq.direct", "red", "");
    bind_queue(client, "warm", "amq.direct", "orange", "");
    PUBLISH(client, .exchange = "amq.direct", .key = "red", .body = "a");
    PUBLISH(client, .exchange = "amq.direct", .key = "orange", .body = "b");
    PUBLISH(client, .exchange = "amq.direct", .key = "re", .body = "c");
    unbind_queue(client, "warm", "amq.direct", "red");
    PUBLISH(client, .exchange = "amq.direct", .key = "red", .body = "d");
    HOLDS(client, "red", "a d");
    HOLDS(client, "warm", "a b");
}

CONVERSATION(fanout_gives_each_queue_one_copy)
{
    declare_bound(client, "once", "amq.fanout", "", "");
    declare_bound(client, "twice", "amq.fanout", "x", "");
    bind_queue(client, "twice", "amq.fanout", "y", "");
    PUBLISH(client, .exchange = "amq.fanout", .key = "z", .body = "a");
    HOLDS(client, "once", "a");
    HOLDS(client, "twice", "a");
}

CONVERSATION(headers_match_all_any_or_presence)
{
    declare_bound(client, "all", "amq.headers", "", "size=2 kind=pdf x-note=skipped");
    declare_bound(client, "any", "amq.headers", "", "x-match=any size=2 kind=pdf");
    declare_bound(client, "present", "amq.headers", "", "kind=");
    declare_bound(client, "with-x", "amq.headers", "", "x-match=all-with-x x-note=seen");
    declare_bound(client, "everything", "amq.headers", "", "");
    declare_bound(client, "nothing", "amq.headers", "", "x-match=any");
    PUBLISH(client, .exchange = "amq.headers", .body = "a", .headers = "size=2 more=1 kind=pdf");
    PUBLISH(client, .exchange = "amq.headers", .body = "b", .headers = "kind=zip size=2");
    PUBLISH(client, .exchange = "amq.headers", .body = "c", .headers = "size=3 x-note=seen");
    PUBLISH(client, .exchange = "amq.headers", .body = "d");
    HOLDS(client, "all", "a");
    HOLDS(client, "any", "a b");
    HOLDS(client, "present", "a b");
    HOLDS(client, "with-x", "c");
    HOLDS(client, "everything", "a b c d");
    HOLDS(client, "nothing", "");
}

CONVERSATION(headers_binding_refuses_an_unknown_mode)
{
    declare_queue(client, "jobs", false, "");
    ask_to_bind(client, "jobs", "amq.headers", "", "x-match=most");
    HEARS(client, "channel closed 406 PRECONDITION_FAILED - Invalid x-match field value "
                  "<<\"most\">>; expected all, any, all-with-x, or any-with-x");
}

CONVERSATION(cycle_of_exchanges_delivers_once)
{
    declare_exchange(client, "left", "fanout", "");
    declare_exchange(client, "right", "fanout", "");
    bind_exchange(client, "left", "right", "");
    bind_exchange(client, "right", "left", "");
    bind_exchange(client, "left", "left", "");
    declare_bound(client, "both", "left", "", "");
    bind_queue(client, "both", "right", "", "");
    declare_bound(client, "far", "right", "", "");
    PUBLISH(client, .exchange = "left", .body = "a");
    HOLDS(client, "both", "a");
    HOLDS(client, "far", "a");
}

CONVERSATION(alternate_takes_only_what_matches_nothing)
{
    declare_exchange(client, "main", "direct", "alternate-exchange=amq.fanout");
    declare_bound(client, "known", "main", "known", "");
    declare_bound(client, "rest", "amq.fanout", "", "");
    PUBLISH(client, .exchange = "main", .key = "known", .body = "a", .mandatory = true);
    PUBLISH(client, .exchange = "main", .key = "other", .body = "b", .mandatory = true);
    HOLDS(client, "known", "a");
    HOLDS(client, "rest", "b");
}

CONVERSATION(missing_or_circular_alternate_returns_the_message)
{
    declare_exchange(client, "left", "direct", "alternate-exchange=right");
    PUBLISH(client, .exchange = "left", .body = "a", .mandatory = true);
    HEARS(client, "returned a");
    declare_exchange(client, "right", "direct", "alternate-exchange=left");
    PUBLISH(client, .exchange = "left", .body = "b", .mandatory = true);
    HEARS(client, "returned b");
}

FOR_BOTH_KINDS(cc_and_bcc_add_keys_and_bcc_is_hidden)
{
    const char *const queues[] = {"to", "copy", "blind"};
    struct buffer visible = {0};
    table_add_text(&visible, "CC=[copy,to]");
    for (size_t i = 0; i < COUNT_OF(queues); i++)
        declare_queue(client, queues[i], durable, "");
    PUBLISH(client, .key = "to", .body = "a", .headers = "BCC=[blind,copy] CC=[copy,to]");
    for (size_t i = 0; i < COUNT_OF(queues); i++) {
        HOLDS(client, queues[i], "a");
        EXPECT_BYTES(buffer_bytes(&client->headers), buffer_bytes(&visible));
    }
    buffer_free(&visible);
}

CONVERSATION(cc_must_be_an_array)
{
    PUBLISH(client, .body = "a", .headers = "CC=copy");
    HEARS(client, "channel closed 406 PRECONDITION_FAILED - invalid message: "
                  "{unacceptable_type_in_header,\"CC\",longstr}");
}
