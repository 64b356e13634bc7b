#include "api_fixture.h"

#include <event2/event.h>

#include "admin/http/forwarder.h"
#include "admin/http/scheduler.h"
#include "admin/import/resume.h"
#include "admin/routes.h"
#include "admin/views/node.h"
#include "admin/views/sampler.h"
#include "amqp/connection.h"
#include "base/worker.h"
#include "broker/auth/user.h"
#include "broker/storage.h"
#include "supervisor/shovels/shovels.h"

#define NO_DATABASE "there is no database"

enum { MOST_WAITS = 200 };

static void (*start_call)(struct api *api);
static bool (*call_is_answered)(void);
static struct ring searches; /* struct store_search * */

static bool take_nothing(struct call *call, enum scope scope, const struct api_request *request)
{
    (void)call;
    (void)scope;
    (void)request;
    return false;
}

static void spread(struct call *call)
{
    call_reply(call, call->status, NULL);
}

static void refuse_call(struct call *call)
{
    call_refuse(call, HTTP_SERVUNAVAIL, NO_DATABASE);
}

static void refuse_probe(struct call *call, const char *conninfo, void (*then)(struct call *call))
{
    (void)conninfo;
    (void)then;
    refuse_call(call);
}

static int64_t this_node(const struct api *api)
{
    (void)api;
    return 1;
}

static bool is_healthy(void *context)
{
    (void)context;
    return true;
}

static const char *refuse_question(struct store *store, const char *question,
                                   const json_t *arguments, store_answer_fn *done, void *context)
{
    (void)store;
    (void)done;
    (void)context;
    EXPECT(*question && json_is_object(arguments));
    return NO_DATABASE;
}

static void begin_search(struct stored_queue *stored, struct store_search *search)
{
    (void)stored;
    *RING_PUSH(&searches, struct store_search *) = search;
}

static bool is_writing(const struct stored_queue *stored)
{
    (void)stored;
    return false;
}

static bool is_counted(struct stored_queue *stored, struct count_mark *mark)
{
    (void)stored;
    (void)mark;
    return true;
}

static void end_searches(void)
{
    while (searches.count) {
        struct store_search *search = *RING_AT(&searches, 0, struct store_search *);
        RING_POP(&searches, struct store_search *);
        search->is_at_end = true;
        search->done(search, NULL);
    }
}

static void declare_all(struct test_client *client)
{
    declare_exchange(client, "e", "topic", "");
    declare_queue(client, "memory", false, "");
    declare_queue(client, "stored", true, "");
    declare_queue(client, "stream", true, "x-queue-type=stream");
    bind_queue(client, "memory", "e", "#", "");
    bind_queue(client, "stored", "e", "#", "size=1");
    bind_queue(client, "stream", "e", "#", "");
    PUBLISH(client, .exchange = "e", .key = "key", .body = "one", .headers = "size=1 kind=pdf");
    PUBLISH(client, .exchange = "e", .key = "key", .body = "two");
    store_commit();
}

/* Nothing runs the worker's loop, so its jobs wait until it is destroyed, and are then skipped. */
static void replace_worker(struct broker *broker)
{
    static struct event_base *base;
    base = base ? base : event_base_new();
    worker_destroy(broker->worker);
    broker->worker = worker_create(base);
}

static void await_answer(struct broker *broker)
{
    for (int waits = 0; !call_is_answered(); waits++) {
        EXPECT(waits < MOST_WAITS);
        store_commit();
        end_searches();
        if (waits % 8 == 7)
            replace_worker(broker);
        pass_time(waits < MOST_WAITS / 2 ? 1 : 1000);
    }
}

static void converse(struct test_client *client)
{
    static const struct forwarder forwarder = {take_nothing, spread, refuse_probe, this_node,
                                               refuse_call};
    static const struct turn_times turns;
    static const struct node node = {.turns = &turns, .is_healthy = is_healthy};
    static struct shovels shovels;
    struct broker *broker = client->connection->server->broker;
    struct store *store = broker->journal.store;
    store->ask = refuse_question;
    store->search = begin_search;
    store->is_writing = is_writing;
    store->is_counted = is_counted;
    user_find(broker, BYTES("guest"))->tags = ~0U;
    replace_worker(broker);
    declare_all(client);

    struct imports imports;
    struct api api = {.server = client->connection->server,
                      .routes = &admin_routes,
                      .forwarder = &forwarder,
                      .node = &node,
                      .shovels = &shovels,
                      .scheduler = scheduler_create(&broker->clock),
                      .sampler = sampler_create(broker)};
    imports_init(&imports, &api);
    start_call(&api);
    await_answer(broker);
    disconnect(client);
    worker_destroy(broker->worker);
    broker->worker = NULL;
    scheduler_destroy(api.scheduler);
    imports_free(&imports);
    sampler_destroy(api.sampler);
    ring_free(&searches);
}

void api_fixture_run(void (*call)(struct api *api), bool (*is_answered)(void))
{
    start_call = call;
    call_is_answered = is_answered;
    fixture_run(&fake_store, converse);
}
