/* What chooses messages, and what is read from their headers. The input is a field table with its
 * length before it, and then a message filter in JSON, whose member "table" adds to that table. The
 * table serves as a consumer's arguments and as a message's headers. */
#include "bridge/stream/headers.h"
#include "broker/action/order.h"
#include "broker/queue/queue.h"
#include "broker/stream/filter.h"
#include "broker/stream/start.h"
#include "broker/vhost.h"
#include "codec/json.h"
#include "codec/origin.h"
#include "federation/hop_headers.h"
#include "target.h"

#define NOW INT64_C(1700000000000)

enum { DEPTH = 16 };

static int64_t read_now(void *context)
{
    (void)context;
    return NOW;
}

static void check_start(struct bytes arguments)
{
    static struct broker broker = {.clock.read_wall = read_now};
    static struct vhost vhost;
    static struct queue queue = {.broker = &broker,
                                 .vhost = &vhost,
                                 .stream.bounds = {.first = 10, .next = 20, .last_chunk = 15}};
    vhost.name = queue.target.name = BYTES("log");
    struct stream_start start;
    struct outcome outcome = stream_start_from(&queue, arguments, &start);
    if (outcome.code)
        EXPECT(strstr(outcome.text, "x-stream-offset") && strlen(outcome.text) <= UINT8_MAX);
    else
        EXPECT(start.since == 0 || (start.since > 0 && start.offset == 20));
    free(outcome.text);
}

static void check_text_as_start(struct bytes text)
{
    struct buffer arguments = {0};
    table_add_string(&arguments, "x-stream-offset", text);
    check_start(buffer_bytes(&arguments));
    buffer_free(&arguments);
}

static void check_stream_filter(struct bytes table, const struct message *message)
{
    struct stream_filter filter = stream_filter_from(table);
    struct bytes value = table_string(table, "x-stream-filter-value");
    bool is_wanted = !filter.values || (!value.size && filter.matches_unfiltered);
    for (size_t i = 0; filter.values && i < filter.count; i++)
        is_wanted |= bytes_equal(filter.values[i], value);
    EXPECT(stream_filter_passes(&filter, message) == is_wanted);
    stream_filter_free(&filter);
}

static void check_message_filter(json_t *body, const struct message *message)
{
    struct message_filter filter;
    struct problem problem = {""};
    bool is_valid =
        order_read_filter(&filter, body, (const char *const[]){"table", NULL}, &problem);
    EXPECT(is_valid != (*problem.text != '\0'));
    if (is_valid) {
        struct listed_message listed = {.id = 1, .published_at = NOW * 1000, .message = message};
        EXPECT(message_filter_matches(&filter, &listed) || !message_filter_is_empty(&filter));
        for (size_t i = 0; i < filter.id_count; i++)
            EXPECT(message_filter_find_id(&filter, filter.ids[i]) == &filter.ids[i]);
        json_t *for_sql = message_filter_to_json(&filter);
        EXPECT(for_sql && message_filter_is_empty(&filter) == !json_object_size(for_sql));
        json_decref(for_sql);
    }
    message_filter_free(&filter);
}

static void check_origin(struct properties properties)
{
    struct queue_position position;
    if (position_decode(&properties, &position))
        EXPECT(position.first >= 0 && position.next >= 0 && position.copied >= 0);
    struct buffer space = {0}, wrapped = {0}, more_space = {0};
    struct origin origin, again = {0};
    if (origin_unwrap(&properties, &origin, &space)) {
        struct properties unwrapped = {0};
        origin_wrap(&origin, &properties, &wrapped);
        EXPECT(properties_parse(buffer_bytes(&wrapped), &unwrapped) &&
               origin_unwrap(&unwrapped, &again, &more_space));
        EXPECT(again.offset == origin.offset && again.time == origin.time);
        EXPECT_BYTES(again.routing_key, origin.routing_key);
        EXPECT_BYTES(properties_get(&unwrapped, PROPERTY_HEADERS),
                     properties_get(&properties, PROPERTY_HEADERS));
    }
    buffer_free(&space);
    buffer_free(&wrapped);
    buffer_free(&more_space);
}

static void check_hops(struct bytes table)
{
    const struct link_ends ends = {
        {BYTES("up"), BYTES("/")}, {BYTES("down"), BYTES("/")}, BYTES("amqp://up"), BYTES("q"), 2};
    const struct arrival arrival = {NO_BYTES, NO_BYTES, false, table};
    struct buffer out = {0};
    hop_add_to_exchange_message(&ends, &arrival, &out);
    EXPECT(!hops_allow(buffer_bytes(&out), INT64_MAX, ends.upstream));
    hop_add_to_queue_message(&ends, &arrival, &out);
    hop_add_to_binding(&ends, 'A', table, &out);
    EXPECT(table_check(buffer_bytes(&out), DEPTH) == TABLE_VALID);
    buffer_free(&out);
}

static void check_all(struct bytes table, json_t *body)
{
    static struct meter meter;
    struct properties properties = {0};
    struct buffer encoded = {0};
    properties_set(&properties, PROPERTY_HEADERS, table);
    properties_set(&properties, PROPERTY_MESSAGE_ID, BYTES("1"));
    properties_encode(&properties, &encoded);
    struct message *message = message_create(
        &meter, &(struct envelope){NO_BYTES, BYTES("key"), NO_BYTES, buffer_bytes(&encoded)}, 4);
    bytes_put(message_body_space(message), BYTES("body"));

    check_start(table);
    check_stream_filter(table, message);
    check_message_filter(body, message);
    check_origin(properties);
    check_hops(table);
    int64_t offset = offset_in_header(
        &(struct client_message){.properties = buffer_bytes(&encoded)}, OFFSET_HEADER);
    EXPECT(offset >= NO_OFFSET && offset <= MOST_OFFSET);
    message_release(message);
    buffer_free(&encoded);
}

void fuzz(struct bytes input)
{
    struct bytes entries = next_bytes(&input);
    check_text_as_start(entries);
    json_t *body = json_loadb((const char *)input.data, input.size, 0, NULL);
    struct buffer table = {0};
    if (table_check(entries, DEPTH) == TABLE_VALID)
        buffer_add(&table, entries);
    size_t size = table.size;
    if (!table_add_json(&table, json_object_get(body, "table")) ||
        table_check(buffer_bytes(&table), DEPTH) == TABLE_TOO_DEEP)
        table.size = size;
    struct bytes exact = exact_copy(buffer_bytes(&table));
    check_all(exact, json_is_object(body) ? body : NULL);
    bytes_free(exact);
    buffer_free(&table);
    json_decref(body);
}
