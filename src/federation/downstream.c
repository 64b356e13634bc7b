#include "federation/downstream.h"

#include "broker/configuration.h"
#include "broker/exchange/exchange.h"
#include "broker/queue/queue.h"
#include "broker/queue/type.h"
#include "federation/exchange_link.h"
#include "federation/queue_link.h"

static const struct policy *policy_of(struct target *target)
{
    return target->is_exchange ? target_exchange(target)->policy : target_queue(target)->policy;
}

static const struct link_kind *kind_of(const struct target *target)
{
    return target->is_exchange ? &exchange_link_kind : &queue_link_kind;
}

/* What other brokers' links have declared here is passed over, so that a policy for all names does
 * not federate that again. */
bool target_is_federated(struct target *target)
{
    if (!policy_federates(policy_of(target)))
        return false;
    if (target->is_exchange)
        return !target_exchange(target)->internal;
    const struct queue *queue = target_queue(target);
    struct field purpose;
    return !queue->type->is_stream && !table_find(queue->arguments, PURPOSE_ARGUMENT, &purpose);
}

struct downstream *downstream_create(struct link_host *host, struct target *target)
{
    struct downstream *downstream = allocate(sizeof *downstream);
    *downstream = (struct downstream){.host = host,
                                      .target = target,
                                      .vhost = target->is_exchange ? target_exchange(target)->vhost
                                                                   : target_queue(target)->vhost,
                                      .is_stale = true};
    list_init(&downstream->in_all);
    list_init(&downstream->in_due);
    list_init(&downstream->links);
    target->watch = downstream;
    return downstream;
}

static void stop_links(struct list *links, bool cleans_up)
{
    list_for_each (link, links, struct federation_link, in_owner)
        federation_link_stop(link, cleans_up);
}

void downstream_destroy(struct downstream *downstream, bool cleans_up)
{
    stop_links(&downstream->links, cleans_up);
    downstream->target->watch = NULL;
    list_remove(&downstream->in_all);
    list_remove(&downstream->in_due);
    free(downstream);
}

void downstream_stop(struct downstream *downstream)
{
    stop_links(&downstream->links, false);
    downstream->is_stale = true;
}

void downstream_abort(struct downstream *downstream)
{
    list_for_each (link, &downstream->links, struct federation_link, in_owner)
        federation_link_free(link);
    downstream->is_stale = true;
}

static struct federation_link *find_link(const struct list *links, const struct upstream *upstream)
{
    list_for_each (link, links, struct federation_link, in_owner)
        if (bytes_equal(link->upstream.name, upstream->name) &&
            bytes_equal(link->upstream.source, upstream->source))
            return link;
    return NULL;
}

static bool has_cluster_name(const struct federation_link *link)
{
    return bytes_are(link->ends.downstream.cluster_name,
                     configuration_cluster_name(link->host->broker));
}

/* Whether the link that replaces it can use the same queue upstream, and so lose nothing. */
static bool next_can_keep_queue(const struct federation_link *link, const struct upstream *next)
{
    const struct upstream *last = &link->upstream;
    return has_cluster_name(link) && upstream_has_address(next, link->ends.uri) &&
           last->expires == next->expires && last->message_ttl == next->message_ttl &&
           bytes_equal(last->queue_type, next->queue_type);
}

/* Such a link may be about to delete the queue that a new one would declare. */
static bool is_being_cleaned_up(const struct downstream *downstream)
{
    list_for_each (link, &downstream->host->stopping, struct federation_link, in_owner)
        if (link->is_cleaning_up && link->kind == kind_of(downstream->target) &&
            bytes_equal(link->ends.name, downstream->target->name) &&
            bytes_equal(link->ends.downstream.vhost, downstream->vhost->name))
            return true;
    return false;
}

static struct upstream read_upstream(const struct downstream *downstream, const json_t *all,
                                     size_t index)
{
    return upstream_read(json_array_get(all, index), downstream->target->name,
                         downstream->target->is_exchange);
}

static void stop_outdated(struct downstream *downstream, const json_t *all, bool withholds)
{
    struct list unwanted;
    list_take_all(&unwanted, &downstream->links);
    for (size_t i = 0; i < json_array_size(all); i++) {
        struct upstream upstream = read_upstream(downstream, all, i);
        struct federation_link *link = find_link(&unwanted, &upstream);
        if (link && link->is_withheld != (withholds && upstream_dials(&upstream)))
            federation_link_free(link);
        else if (link && has_cluster_name(link) &&
                 json_equal(link->upstream.settings, upstream.settings))
            list_move_to_end(&downstream->links, &link->in_owner);
        else if (link)
            federation_link_stop(link, upstream.cleans_up && !next_can_keep_queue(link, &upstream));
        upstream_free(&upstream);
    }
    stop_links(&unwanted, true);
}

static void start_missing(struct downstream *downstream, const json_t *all, bool withholds)
{
    struct target *target = downstream->target;
    for (size_t i = 0; i < json_array_size(all); i++) {
        struct upstream upstream = read_upstream(downstream, all, i);
        if (find_link(&downstream->links, &upstream)) {
            upstream_free(&upstream);
            continue;
        }
        struct federation_link *link = federation_link_create(downstream->host, kind_of(target),
                                                              downstream->vhost, target, upstream);
        list_append(&downstream->links, &link->in_owner);
        if (withholds && upstream_dials(&upstream))
            federation_link_withhold(link);
        else
            federation_link_dial(link, policy_of(target)->name);
    }
}

void downstream_update(struct downstream *downstream, bool withholds)
{
    json_t *all = upstreams_for(downstream->vhost, policy_of(downstream->target));
    stop_outdated(downstream, all, withholds);
    downstream->is_stale = json_array_size(all) && is_being_cleaned_up(downstream);
    if (!downstream->is_stale)
        start_missing(downstream, all, withholds);
    json_decref(all);
}
