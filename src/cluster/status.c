#include "cluster/status.h"

#include "admin/views/node.h"
#include "amqp/connection.h"

enum { PATIENCE_MS = 1500, REMEMBERED_MS = 5 * 60 * 1000 };

struct status_call {
    struct list link;
    struct cluster *cluster;
    struct call *call;
    json_t *nodes;   /* the configuration's, when the call came */
    json_t *answers; /* for each of `nodes`, or null */
    struct list questions;
    struct timer timer;
};

struct status_question {
    struct list link;
    struct status_call *status;
    struct node_rpc *rpc;
    size_t place; /* in `nodes` */
};

static bool is_up(const struct database *database)
{
    return database->store && postgres_store_is_healthy(database->store) &&
           !postgres_store_is_silent(database->store);
}

/* Without the main database, a server uses no other and so cannot judge them. */
static json_t *describe_self(const struct cluster *cluster)
{
    bool is_main_up = is_up(cluster->databases.main);
    json_t *down = json_array();
    map_for_each (database, &cluster->databases.own, struct database)
        if (is_main_up && !is_up(database) && (database->store || database->has_tried))
            json_array_append_new(down, json_from_bytes(database->bootstrap.vhost));
    return json_pack("{s:b, s:b, s:b, s:s, s:o}", "database_up", is_main_up, "memory_alarm",
                     cluster->broker->memory_alarm, "is_stopping", cluster->broker->stopping,
                     "version", PGQUE_AMQP_VERSION, "own_databases_down", down);
}

void status_answer(struct cluster *cluster, struct node_rpc *rpc)
{
    node_rpc_reply(rpc, describe_self(cluster));
}

static bool has_name(const json_t *nodes, const json_t *name)
{
    for (size_t i = 0; i < json_array_size(nodes); i++)
        if (json_equal(json_object_get(json_array_get(nodes, i), "name"), name))
            return true;
    return false;
}

/* While it has no id, the configuration that it last saw still has its name. */
static bool is_this_server(const struct cluster *cluster, const json_t *node)
{
    return this_node(cluster) ? json_number_at(node, "id") == this_node(cluster)
                              : bytes_are(json_bytes(node, "name"), node_name());
}

static bool is_remembered(const struct cluster *cluster, const json_t *gone)
{
    return cluster->broker->clock.now < json_number_at(gone, "at") + REMEMBERED_MS &&
           !has_name(cluster->status.nodes, json_object_get(gone, "name"));
}

void status_review(struct cluster *cluster)
{
    json_t *former = cluster->status.nodes;
    json_t *gone = json_array();
    cluster->status.nodes = json_incref(configuration_list(cluster->broker, "nodes"));
    for (size_t i = 0; i < json_array_size(cluster->status.gone); i++)
        if (is_remembered(cluster, json_array_get(cluster->status.gone, i)))
            json_array_append(gone, json_array_get(cluster->status.gone, i));
    for (size_t i = 0; i < json_array_size(former); i++) {
        json_t *name = json_object_get(json_array_get(former, i), "name");
        if (!has_name(cluster->status.nodes, name) && !bytes_are(json_text(name), node_name()))
            json_array_append_new(gone, json_pack("{s:O, s:I}", "name", name, "at",
                                                  (json_int_t)cluster->broker->clock.now));
    }
    json_decref(former);
    json_decref(cluster->status.gone);
    cluster->status.gone = gone;
}

/* A server of release 0.1.0, or one whose configuration is behind, answers with no details. */
static json_t *describe_server(json_t *name, const char *state, const json_t *answer)
{
    return json_pack("{s:O, s:s, s:O?, s:O?, s:O?}", "name", name, "state", state, "database_up",
                     json_object_get(answer, "database_up"), "memory_alarm",
                     json_object_get(answer, "memory_alarm"), "version",
                     json_object_get(answer, "version"));
}

static const char *server_state(const json_t *answer)
{
    return !json_is_object(answer)                                ? "silent"
           : json_is_true(json_object_get(answer, "is_stopping")) ? "stopping"
                                                                  : "running";
}

static json_t *list_servers(const struct status_call *status)
{
    const struct cluster *cluster = status->cluster;
    json_t *servers = json_array();
    for (size_t i = 0; i < json_array_size(status->nodes); i++) {
        const json_t *answer = json_array_get(status->answers, i);
        json_array_append_new(
            servers, describe_server(json_object_get(json_array_get(status->nodes, i), "name"),
                                     server_state(answer), answer));
    }
    for (size_t i = 0; i < json_array_size(cluster->status.gone); i++) {
        const json_t *gone = json_array_get(cluster->status.gone, i);
        json_t *name = json_object_get(gone, "name");
        if (is_remembered(cluster, gone) && !has_name(status->nodes, name))
            json_array_append_new(servers, describe_server(name, "down", NULL));
    }
    return servers;
}

/* `answer` is its owner's. NULL if the vhost is served. */
static const char *vhost_cause(const struct broker *broker, const json_t *name,
                               const json_t *answer)
{
    if (configuration_withholds(broker, json_text(name)))
        return "withheld";
    if (!json_is_object(answer))
        return "server";
    if (json_is_false(json_object_get(answer, "database_up")))
        return "main_database";
    const json_t *down = json_object_get(answer, "own_databases_down");
    for (size_t i = 0; i < json_array_size(down); i++)
        if (json_equal(json_array_get(down, i), name))
            return "own_database";
    return NULL;
}

/* Past the end if it is not among them. */
static size_t place_of_node(const json_t *nodes, int64_t id)
{
    size_t place = 0;
    while (place < json_array_size(nodes) &&
           json_number_at(json_array_get(nodes, place), "id") != id)
        place++;
    return place;
}

static json_t *list_vhosts_down(const struct status_call *status)
{
    const struct broker *broker = status->cluster->broker;
    const json_t *placements = configuration_list(broker, "placements");
    json_t *down = json_array();
    for (size_t i = 0; i < json_array_size(placements); i++) {
        const json_t *placement = json_array_get(placements, i);
        json_t *name = json_object_get(placement, "name");
        size_t owner = place_of_node(status->nodes, json_number_at(placement, "owner"));
        const char *cause = vhost_cause(broker, name, json_array_get(status->answers, owner));
        if (cause && call_may_see(status->call, json_text(name), TAG_MONITORING))
            json_array_append_new(
                down, json_pack("{s:O, s:O?, s:s}", "name", name, "node",
                                json_object_get(json_array_get(status->nodes, owner), "name"),
                                "cause", cause));
    }
    return down;
}

static void conclude(struct status_call *status)
{
    timer_cancel(&status->cluster->broker->clock, &status->timer);
    list_for_each (question, &status->questions, struct status_question, link) {
        node_rpc_cancel(question->rpc);
        free(question);
    }
    list_remove(&status->link);
    call_reply(status->call, HTTP_OK,
               json_pack("{s:s, s:o, s:o}", "node", node_name(), "servers", list_servers(status),
                         "vhosts_down", list_vhosts_down(status)));
    json_decref(status->nodes);
    json_decref(status->answers);
    free(status);
}

static void on_due(struct timer *timer)
{
    conclude(CONTAINER_OF(timer, struct status_call, timer));
}

static void on_replied(void *context, struct node_rpc *rpc, json_t *reply, bool was_sent)
{
    (void)rpc;
    (void)was_sent;
    struct status_question *question = context;
    struct status_call *status = question->status;
    if (reply)
        json_array_set(status->answers, question->place, reply);
    list_remove(&question->link);
    free(question);
    if (list_is_empty(&status->questions))
        conclude(status);
}

static void ask(struct status_call *status, size_t place)
{
    const json_t *node = json_array_get(status->nodes, place);
    if (is_this_server(status->cluster, node)) {
        json_array_append_new(status->answers, describe_self(status->cluster));
        return;
    }
    json_array_append_new(status->answers, json_null());
    struct status_question *question = allocate(sizeof *question);
    *question = (struct status_question){.status = status, .place = place};
    list_append(&status->questions, &question->link);
    question->rpc = node_rpc_send(status->cluster, node, json_pack("{s:s}", "kind", "status"),
                                  on_replied, question);
}

void status_report(struct call *call)
{
    struct cluster *cluster = call->server->cluster;
    struct status_call *status = allocate(sizeof *status);
    *status = (struct status_call){.cluster = cluster,
                                   .call = call,
                                   .nodes = json_incref(configuration_list(call->broker, "nodes")),
                                   .answers = json_array(),
                                   .timer.fire = on_due};
    list_init(&status->questions);
    list_append(&cluster->status.calls, &status->link);
    for (size_t i = 0; i < json_array_size(status->nodes); i++)
        ask(status, i);
    if (list_is_empty(&status->questions))
        conclude(status);
    else
        cluster_set_timer(cluster, &status->timer, PATIENCE_MS);
}

void status_free(struct cluster *cluster)
{
    list_for_each (status, &cluster->status.calls, struct status_call, link)
        conclude(status);
    json_decref(cluster->status.nodes);
    json_decref(cluster->status.gone);
}
