#include "fixture.h"

#include "amqp/connection.h"
#include "amqp/connection_lifecycle.h"
#include "amqp/input.h"
#include "broker/configuration.h"
#include "broker/control/broker_lifecycle.h"
#include "broker/control/reconfigure.h"
#include "broker/control/turn.h"
#include "broker/queue/queue.h"
#include "broker/topology/vhost_lifecycle.h"
#include "broker/vhost.h"
#include "requests.h"

/* The password is "guest". */
#define CONFIGURATION                                                                              \
    "{\"vhosts\": [{\"name\": \"/\"}], \"users\": [{\"name\": \"guest\", "                         \
    "\"password_hash\": \"c2FsdDRwMuw4kgNZhm0cEYx1m4NAR6BCdplxDdFbnDjbRIKq\", "                    \
    "\"hashing_algorithm\": \"rabbit_password_hashing_sha256\"}], \"permissions\": [{\"vhost\": "  \
    "\"/\", "                                                                                      \
    "\"user\": \"guest\", \"configure\": \".*\", \"write\": \".*\", \"read\": \".*\"}]}"

enum { TURNS_MAX = 10000, FIXTURE_MOST = 100000 };

static struct amqp_server server;
static const struct fixture_store *store;
static struct list clients;
static int64_t now;
static bool holds_turns;

static int64_t read_clock(void *context)
{
    (void)context;
    return now;
}

/* Every turn looks at every client. */
static void ignore_wake(void *owner)
{
    (void)owner;
}

static void start_broker(void)
{
    struct broker_limits limits = {.memory = FIXTURE_MEMORY,
                                   .message_size = FIXTURE_MESSAGE_SIZE,
                                   .transaction_size = FIXTURE_MEMORY / 2,
                                   .table_depth = FIXTURE_TABLE_DEPTH,
                                   .consumers = FIXTURE_MOST,
                                   .queues = FIXTURE_MOST,
                                   .exchanges = FIXTURE_MOST,
                                   .bindings = FIXTURE_MOST};
    struct amqp_settings settings = {
        .product = "test",
        .product_version = "1",
        .api_version = "1",
        .mechanisms = {{MECHANISM_PLAIN, MECHANISM_AMQPLAIN, MECHANISM_EXTERNAL}, 3},
        .connections = FIXTURE_MOST,
        .channels = 2047,
        .login_bytes = 8192,
        .handshake_ms = 10000};
    now = INT64_C(1700000000000);
    struct broker *broker =
        broker_create(&limits, (struct clock){.read = read_clock, .read_wall = read_clock});
    store->attach(&broker->journal);
    configuration_apply(broker, BYTES(CONFIGURATION));
    vhost_create(&broker->journal, BYTES("/"));
    amqp_server_init(&server, broker, &settings);
    list_init(&clients);
}

void fixture_run(const struct fixture_store *chosen, void (*converse)(struct test_client *client))
{
    store = chosen;
    holds_turns = false;
    start_broker();
    converse(connect_client());
    list_for_each (client, &clients, struct test_client, link)
        HEARS(client, "");
    list_for_each (client, &clients, struct test_client, link)
        disconnect(client);
    store->commit();
    map_for_each (vhost, &server.broker->vhosts, struct vhost)
        vhost_destroy(vhost);
    run_until_idle();
    store->detach();
    EXPECT_NUMBER(memory_used(), 0);
    broker_destroy(server.broker);
    amqp_server_free(&server);
}

struct test_client *connect_silently(void)
{
    struct test_client *client = allocate_zeroed(sizeof *client);
    struct peer peer = {.name = "client:1", .our_name = "server:5672", .origin.is_loopback = true};
    client->connection = connection_create(&server, &peer, ignore_wake, NULL);
    list_append(&clients, &client->link);
    return client;
}

void disconnect(struct test_client *client)
{
    connection_destroy(client->connection);
    list_remove(&client->link);
    buffer_free(&client->sent);
    buffer_free(&client->heard);
    buffer_free(&client->last_text);
    buffer_free(&client->headers);
    free(client);
    run_until_idle();
}

bool is_dropped(const struct test_client *client)
{
    return client->connection->state == CONNECTION_CLOSED;
}

static void read_output(struct test_client *client)
{
    size_t size = output_size(&client->connection->output);
    if (size == 0)
        return;
    struct evbuffer *output = output_seal(&client->connection->output);
    transcribe(client, bytes_at(evbuffer_pullup(output, -1), size));
    evbuffer_drain(output, size);
    connection_output_drained(client->connection);
}

bool run_turn(void)
{
    clock_refresh(&server.broker->clock);
    broker_run(server.broker);
    bool is_busy = store->end_turn();
    list_for_each (client, &clients, struct test_client, link)
        read_output(client);
    return is_busy || broker_next_deadline(server.broker) <= now;
}

void hold_turns(bool held)
{
    holds_turns = held;
    run_until_idle();
}

void run_until_idle(void)
{
    for (int turn = 0; turn < TURNS_MAX; turn++)
        if (holds_turns || !run_turn())
            return;
    expect_true(false, "the broker comes to rest", __FILE__, __LINE__);
}

/* The copy lets AddressSanitizer see a read past the input, or a pointer kept into it. */
void send_bytes(struct test_client *client, struct bytes input)
{
    uint8_t *copy = allocate(input.size);
    bytes_put(copy, input);
    buffer_add(&client->sent, input);
    connection_receive(client->connection, bytes_at(copy, input.size));
    free(copy);
    run_until_idle();
}

void pass_time(int64_t milliseconds)
{
    for (int64_t end = now + milliseconds; now < end;) {
        int64_t deadline = broker_next_deadline(server.broker);
        now = deadline > now && deadline < end ? deadline : end;
        run_until_idle();
    }
}

int64_t fixture_time(void)
{
    return now;
}

size_t memory_used(void)
{
    return server.broker->meter.used;
}

void fixture_commit(void)
{
    store->commit();
}

void fixture_set_policy(const char *definition)
{
    json_t *document = json_loads(CONFIGURATION, 0, NULL);
    json_object_set_new(document, "version",
                        json_integer(configuration_version(server.broker) + 1));
    json_object_set_new(document, "policies",
                        json_pack("[{s:s, s:s, s:s, s:s, s:o}]", "vhost", "/", "name", "test",
                                  "pattern", "", "apply-to", "queues", "definition",
                                  json_loads(definition, 0, NULL)));
    char *text = json_dumps(document, 0);
    configuration_apply(server.broker, bytes_of_text(text));
    free(text);
    json_decref(document);
    run_until_idle();
}

void fixture_set_memory_limit(size_t limit)
{
    server.broker->meter.limit = limit;
}

struct queue *fixture_queue(const char *name)
{
    return vhost_find_queue(MAP_FIRST(&server.broker->vhosts, struct vhost), bytes_of_text(name));
}

struct stored_queue *fixture_stored_queue(const char *name)
{
    return storage_attached(fixture_queue(name));
}

int64_t fixture_ready_count(const char *name)
{
    return fixture_queue(name)->ready.count;
}
