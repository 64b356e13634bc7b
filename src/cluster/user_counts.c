#include "cluster/user_counts.h"

#include "broker/auth/user.h"

enum { ASK_AGAIN_MS = 100 };

/* Another server. Counts are objects that have [connections, channels] under each user's name. */
struct counterpart {
    struct list link;
    struct cluster *cluster;
    int64_t node;
    json_t *counts; /* that it last told */
    int64_t serial; /* of those */
    uint64_t told;  /* the broker's user_count_changes when it was last sent ours */
    struct node_rpc *rpc;
    int64_t retry_at;
};

static struct counterpart *find(const struct cluster *cluster, int64_t node)
{
    list_for_each (other, &cluster->counterparts, struct counterpart, link)
        if (other->node == node)
            return other;
    return NULL;
}

static void destroy(struct counterpart *other)
{
    if (other->rpc)
        node_rpc_cancel(other->rpc);
    json_decref(other->counts);
    list_remove(&other->link);
    free(other);
}

static void add_to_users(const struct broker *broker, json_t *counts)
{
    for (void *at = json_object_iter(counts); at; at = json_object_iter_next(counts, at)) {
        struct user *user = user_find(broker, bytes_of_text(json_object_iter_key(at)));
        const json_t *pair = json_object_iter_value(at);
        if (!user)
            continue;
        user->elsewhere.connections += (size_t)json_integer_value(json_array_get(pair, 0));
        user->elsewhere.channels += (size_t)json_integer_value(json_array_get(pair, 1));
    }
}

static void sum_up(const struct cluster *cluster)
{
    map_for_each (user, &cluster->broker->users, struct user)
        user->elsewhere = (struct user_counts){0};
    list_for_each (other, &cluster->counterparts, struct counterpart, link)
        add_to_users(cluster->broker, other->counts);
}

static bool has_limited_user(const struct broker *broker)
{
    map_for_each (user, &broker->users, struct user)
        if (user_is_limited(user))
            return true;
    return false;
}

void user_counts_review(struct cluster *cluster)
{
    struct broker *broker = cluster->broker;
    bool is_needed = has_limited_user(broker);
    list_for_each (other, &cluster->counterparts, struct counterpart, link)
        if (!is_needed || !configuration_node(broker, other->node))
            destroy(other);
    const json_t *nodes = configuration_list(broker, "nodes");
    for (size_t i = 0; is_needed && i < json_array_size(nodes); i++) {
        int64_t node = json_number_at(json_array_get(nodes, i), "id");
        if (node == this_node(cluster) || find(cluster, node))
            continue;
        struct counterpart *other = allocate(sizeof *other);
        *other = (struct counterpart){.cluster = cluster, .node = node};
        list_append(&cluster->counterparts, &other->link);
    }
    broker->user_count_changes++;
    sum_up(cluster);
}

static json_t *describe(const struct cluster *cluster)
{
    json_t *counts = json_object();
    map_for_each (user, &cluster->broker->users, struct user)
        if (user_is_limited(user) && user->here.connections)
            json_object_update_new(counts,
                                   json_pack("{s%:[I, I]}", user->name.data, user->name.size,
                                             (json_int_t)user->here.connections,
                                             (json_int_t)user->here.channels));
    return json_pack("{s:s, s:I, s:I, s:o}", "kind", "user_counts", "via",
                     (json_int_t)this_node(cluster), "serial",
                     (json_int_t)cluster->broker->user_count_changes, "counts", counts);
}

/* The cluster's review timer wakes the loop for the next attempt. */
static void on_answered(void *context, struct node_rpc *rpc, json_t *reply, bool was_sent)
{
    (void)rpc;
    (void)was_sent;
    struct counterpart *other = context;
    other->rpc = NULL;
    if (json_is_true(json_object_get(reply, "accepted")))
        return;
    other->told = 0;
    other->retry_at = other->cluster->broker->clock.now + ASK_AGAIN_MS;
}

void user_counts_flush(struct cluster *cluster)
{
    const struct broker *broker = cluster->broker;
    list_for_each (other, &cluster->counterparts, struct counterpart, link) {
        if (other->rpc || other->told == broker->user_count_changes ||
            broker->clock.now < other->retry_at)
            continue;
        const json_t *node = configuration_node(broker, other->node);
        if (!node || !this_node(cluster))
            continue;
        other->told = broker->user_count_changes;
        other->rpc = node_rpc_send(cluster, node, describe(cluster), on_answered, other);
    }
}

/* A request that its sender gave up on may arrive after the next one. */
void user_counts_answer(struct cluster *cluster, struct node_rpc *rpc, json_t *request)
{
    struct counterpart *other = find(cluster, json_number_at(request, "via"));
    if (other && json_number_at(request, "serial") >= other->serial) {
        json_decref(other->counts);
        other->counts = json_incref(json_object_get(request, "counts"));
        other->serial = json_number_at(request, "serial");
        sum_up(cluster);
    }
    node_rpc_reply(rpc, json_pack("{s:b}", "accepted", other != NULL));
}

void user_counts_free(struct cluster *cluster)
{
    list_for_each (other, &cluster->counterparts, struct counterpart, link)
        destroy(other);
}
