#include "cluster/forward.h"

#include <stdio.h>

#include "admin/http/columns.h"
#include "admin/http/listing.h"
#include "admin/http/router.h"
#include "admin/views/samples.h"
#include "broker/vhost.h"
#include "cluster/forwarded.h"
#include "cluster/probe.h"
#include "cluster/status.h"

/* Long enough for a frozen server to be replaced. An edit is committed, and others will learn of it
 * by themselves, so its answer waits less. */
enum { TIMEOUT_MS = 6000, SPREAD_TIMEOUT_MS = 1000, AGAIN_MS = 10, SLOW_AGAIN_MS = 100 };

struct forward {
    struct list link;
    struct cluster *cluster;
    struct call *call;
    enum scope scope;
    json_t *request;
    json_t *answers; /* by node id. One that has answered is not asked again. */
    struct list parts;
    size_t pending;
    bool may_be_done; /* a change was sent, and its answer lost */
    int64_t started_at;
    struct timer timer;
};

/* The request to one server. */
struct part {
    struct list link;
    struct forward *forward;
    struct node_rpc *rpc; /* NULL if it is this server */
    char node[24];
    struct buffer text; /* of its answer, after FORWARDED_SUCCESS_START */
};

/* Frees the forward, and returns its call for the caller to answer. */
static struct call *end(struct forward *forward)
{
    struct call *call = forward->call;
    timer_cancel(&forward->cluster->broker->clock, &forward->timer);
    list_for_each (part, &forward->parts, struct part, link) {
        node_rpc_cancel(part->rpc);
        buffer_free(&part->text);
        free(part);
    }
    list_remove(&forward->link);
    json_decref(forward->request);
    json_decref(forward->answers);
    free(forward);
    return call;
}

static void add_up(json_t *sum, json_t *more)
{
    const char *key;
    json_t *value;
    if (!sum)
        return;
    json_array_extend(sum, more);
    json_object_foreach(more, key, value)
    {
        json_t *own = json_object_get(sum, key);
        if (!own)
            json_object_set(sum, key, value);
        else if (json_is_integer(own) && json_is_integer(value))
            json_integer_set(own, json_integer_value(own) + json_integer_value(value));
        else if (json_is_number(own))
            json_object_set_new(sum, key,
                                json_real(json_number_value(own) + json_number_value(value)));
        else
            add_up(own, value);
    }
}

static json_t *join(json_t *sum, json_t *more)
{
    static const char *const totals[] = {"message_stats", "queue_totals", "object_totals",
                                         "churn_rates", "listeners"};
    if (!sum)
        return json_deep_copy(more);
    overview_join_samples(sum, more);
    for (size_t i = 0; i < COUNT_OF(totals); i++)
        add_up(json_object_get(sum, totals[i]), json_object_get(more, totals[i]));
    return sum;
}

static void conclude(struct forward *forward)
{
    enum scope scope = forward->scope;
    json_t *answers = json_incref(forward->answers);
    struct call *call = end(forward);
    json_t *chosen = NULL; /* the one answer that counts, if they are not joined */
    json_t *joined = NULL;
    const char *node;
    json_t *answer;
    json_object_foreach(answers, node, answer)
    {
        if (scope == SCOPE_OWNER || scope == SCOPE_ANY)
            chosen = !chosen || json_number_at(chosen, "status") == HTTP_NOTFOUND ? answer : chosen;
        else if (json_number_at(answer, "status") == HTTP_OK)
            joined = join(joined, json_object_get(answer, "body"));
        else
            chosen = answer;
    }
    if (scope == SCOPE_SPREAD) {
        call_reply(call, call->status, NULL);
    } else if (json_number_at(chosen, "status") == HTTP_OK && !json_object_get(chosen, "body")) {
        call_reply_produced(call, producer_of_text(&call->texts.all[0]));
    } else if (chosen) {
        if (json_object_get(chosen, "location"))
            call->location = format_text("%.*s", PRINT_BYTES(json_bytes(chosen, "location")));
        call_reply(call, (int)json_number_at(chosen, "status"),
                   json_incref(json_object_get(chosen, "body")));
    } else if (scope == SCOPE_GATHER) {
        call_reply_joined(call);
    } else {
        call_reply_found(call, json_incref(joined));
    }
    json_decref(joined);
    json_decref(answers);
}

static void give_up(struct forward *forward)
{
    if (forward->scope == SCOPE_SPREAD)
        conclude(forward);
    else if (forward->may_be_done)
        call_refuse(end(forward), HTTP_SERVUNAVAIL,
                    "the server that had the call was lost; the call may have taken effect");
    else
        call_refuse(end(forward), HTTP_SERVUNAVAIL,
                    "a server or database that this call needs is unavailable");
}

/* Takes over `answer`, which is NULL if there was none. */
static void end_part(struct part *part, json_t *answer)
{
    struct forward *forward = part->forward;
    int64_t waited = forward->cluster->broker->clock.now - forward->started_at;
    if (answer)
        json_object_set_new(forward->answers, part->node, answer);
    list_remove(&part->link);
    buffer_free(&part->text);
    free(part);
    if (--forward->pending == 0)
        cluster_set_timer(forward->cluster, &forward->timer,
                          answer                   ? 0
                          : waited < SLOW_AGAIN_MS ? AGAIN_MS
                                                   : SLOW_AGAIN_MS);
}

/* Takes over the contents of `text`, which is the body of a successful answer and its end. */
static void end_part_with_text(struct part *part, struct buffer *text)
{
    struct call *call = part->forward->call;
    forwarded_take_end(text, &call->head);
    texts_put(&call->texts, call->texts.count, text);
    end_part(part, json_pack("{s:i}", "status", HTTP_OK));
}

static void on_served_here(void *part, const struct api_response *response)
{
    if (response->text) {
        forwarded_add_end(response->text, response->head);
        end_part_with_text(part, response->text);
    } else {
        end_part(part, forwarded_encode(response));
    }
}

static void on_replied(void *context, struct node_rpc *rpc, json_t *reply, bool was_sent)
{
    (void)rpc;
    struct part *part = context;
    struct forward *forward = part->forward;
    if (reply && part->text.size) {
        end_part_with_text(part, &part->text);
        return;
    }
    forward->may_be_done |=
        !reply && was_sent &&
        !(json_number_at(forward->request, "method") & (EVHTTP_REQ_GET | EVHTTP_REQ_HEAD));
    end_part(part, json_object_get(reply, "status") ? json_incref(reply) : NULL);
}

/* Returns whether its answer is still missing. `node` is NULL for this server. */
static bool ask(struct forward *forward, const json_t *node, bool may_ask)
{
    struct cluster *cluster = forward->cluster;
    struct part model = {.forward = forward};
    snprintf(model.node, sizeof model.node, "%lld", (long long)json_number_at(node, "id"));
    if (json_object_get(forward->answers, model.node))
        return false;
    if (!may_ask || (!node && !forwarded_can_serve(cluster, forward->request)))
        return true;
    struct part *part = allocate(sizeof *part);
    *part = model;
    list_init(&part->link);
    forward->pending++;
    if (node) {
        list_append(&forward->parts, &part->link);
        part->rpc = node_rpc_send(cluster, node, json_copy(forward->request), on_replied, part);
        if (forward->scope != SCOPE_SUM)
            node_rpc_divert(part->rpc, FORWARDED_SUCCESS_START, &part->text);
    } else {
        forwarded_serve(cluster, forward->request, on_served_here, part);
    }
    return true;
}

static bool ask_those_missing(struct forward *forward, bool may_ask)
{
    const struct cluster *cluster = forward->cluster;
    if (forward->scope == SCOPE_OWNER)
        return !json_object_size(forward->answers) &&
               ask(forward, remote_owner(cluster, json_bytes(forward->request, "vhost")), may_ask);
    /* This server's answer comes first, so that it is the one that a sum starts from. */
    if (ask(forward, NULL, may_ask))
        return true;
    bool is_missing = false;
    const json_t *nodes = configuration_list(cluster->broker, "nodes");
    for (size_t i = 0; i < json_array_size(nodes); i++)
        if (json_number_at(json_array_get(nodes, i), "id") != this_node(cluster))
            is_missing |= ask(forward, json_array_get(nodes, i), may_ask);
    return is_missing;
}

static void on_due(struct timer *timer)
{
    struct forward *forward = CONTAINER_OF(timer, struct forward, timer);
    int64_t waited = forward->cluster->broker->clock.now - forward->started_at;
    bool may_ask = !forward->may_be_done &&
                   waited < (forward->scope == SCOPE_SPREAD ? SPREAD_TIMEOUT_MS : TIMEOUT_MS);
    cluster_set_timer(forward->cluster, timer, AGAIN_MS);
    if (forward->scope == SCOPE_OWNER &&
        configuration_withholds(forward->cluster->broker, json_bytes(forward->request, "vhost")))
        call_refuse(end(forward), HTTP_SERVUNAVAIL, WITHHELD_REASON);
    else if (!ask_those_missing(forward, may_ask))
        conclude(forward);
    else if (!may_ask)
        give_up(forward);
    else if (forward->pending)
        timer_cancel(&forward->cluster->broker->clock, timer);
}

static void start(struct call *call, enum scope scope, json_t *request)
{
    struct cluster *cluster = call->server->cluster;
    struct forward *forward = allocate(sizeof *forward);
    *forward = (struct forward){.cluster = cluster,
                                .call = call,
                                .scope = scope,
                                .request = request,
                                .answers = json_object(),
                                .started_at = cluster->broker->clock.now,
                                .timer.fire = on_due};
    list_init(&forward->parts);
    list_append(&cluster->forwards, &forward->link);
    cluster_set_timer(cluster, &forward->timer, 0);
}

static bool is_alone(const struct broker *broker)
{
    return json_array_size(configuration_list(broker, "nodes")) == 1;
}

/* Lists and sums are asked for whole, and cut to the query here. The caller frees the result. */
static char *query_for_parts(const struct call *call, enum scope scope)
{
    struct buffer query = {0};
    if (scope == SCOPE_GATHER)
        listing_write_query_for_parts(call, &query);
    sample_query_write(&call->samples, &query);
    if (query.size)
        query.data[0] = '?';
    buffer_add_u8(&query, '\0');
    return (char *)query.data;
}

static bool take(struct call *call, enum scope scope, const struct api_request *request)
{
    if (scope == SCOPE_HERE ||
        (scope == SCOPE_OWNER
             ? vhost_find_ready(call->broker, bytes_of_text(call->values[0])) != NULL
             : is_alone(call->broker)))
        return false;
    bool is_joined = scope == SCOPE_GATHER || scope == SCOPE_SUM;
    size_t length = is_joined ? strcspn(request->uri, "?") : strlen(request->uri);
    char *query = is_joined ? query_for_parts(call, scope) : NULL;
    json_t *encoded =
        json_pack("{s:s, s:i, s:s%+, s:s, s:O*, s:o*, s:o*, s:b, s:s*}", "kind", "call", "method",
                  (int)request->method, "uri", request->uri, length, query ? query : "", "user",
                  call->user_name.data, "body", call->body, "reason", json_string(request->reason),
                  "host", json_string(request->host), "trusted", request->is_trusted, "vhost",
                  scope == SCOPE_OWNER ? call->values[0] : NULL);
    free(query);
    if (encoded)
        start(call, scope, encoded);
    else
        call_refuse(call, HTTP_BADREQUEST, "the URI is not UTF-8");
    return true;
}

static void spread(struct call *call)
{
    if ((is_alone(call->broker) && !call->broker->open_setting_changes) || call->broker->stopping)
        call_reply(call, call->status, NULL);
    else
        start(call, SCOPE_SPREAD, json_pack("{s:s}", "kind", "call"));
}

static int64_t node_of(const struct api *api)
{
    return this_node(api->server->cluster);
}

const struct forwarder cluster_forwarder = {take, spread, probe_start, node_of, status_report};

void forwards_free(struct cluster *cluster)
{
    for (struct forward *forward; (forward = LIST_POP(&cluster->forwards, struct forward, link));)
        give_up(forward);
}
