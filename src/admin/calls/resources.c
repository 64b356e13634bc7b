#include "admin/calls/resources.h"

#include "broker/exchange/binding.h"
#include "broker/queue/queue.h"

static bool is_shown_as(struct bytes name, struct bytes shown)
{
    if (bytes_are_text(name))
        return false;
    json_t *text = json_from_bytes(name);
    bool is_it = bytes_equal(json_text(text), shown);
    json_decref(text);
    return is_it;
}

/* Lists show a byte that is no text as \xNN, and tools send back what they were shown. */
static struct bytes name_in_path(const struct call *call, size_t index, bool is_exchange)
{
    const struct vhost *vhost = call_vhost(call);
    struct bytes name = bytes_at(call->values[index], call->value_sizes[index]);
    if (!strstr(call->values[index], "\\x") || vhost_find_target(vhost, is_exchange, name))
        return name;
    map_for_each (exchange, &vhost->exchanges, struct exchange)
        if (is_exchange && is_shown_as(exchange->target.name, name))
            return exchange->target.name;
    map_for_each (queue, &vhost->queues, struct queue)
        if (!is_exchange && is_shown_as(queue->target.name, name))
            return queue->target.name;
    return name;
}

struct bytes exchange_name_in_path(const struct call *call, size_t index)
{
    struct bytes name = name_in_path(call, index, true);
    return bytes_are(name, "amq.default") ? NO_BYTES : name;
}

struct bytes queue_name_in_path(const struct call *call, size_t index)
{
    return name_in_path(call, index, false);
}

struct exchange *exchange_of_path(const struct call *call)
{
    return vhost_find_exchange(call_vhost(call), exchange_name_in_path(call, 1));
}

struct queue *queue_of_path(const struct call *call)
{
    return vhost_find_visible_queue(call_vhost(call), queue_name_in_path(call, 1));
}

bool check_still_here(struct call *call)
{
    if (!call->values[0] || call_vhost(call))
        return true;
    call_refuse(call, HTTP_SERVUNAVAIL, "the vhost has moved");
    return false;
}

void reply_from_vhosts(struct call *call, void (*add)(struct listing *listing, struct vhost *vhost))
{
    struct listing *listing = listing_create(call);
    map_for_each (vhost, &call->broker->vhosts, struct vhost)
        if (call_covers(call, vhost->name, TAG_ADMINISTRATOR))
            add(listing, vhost);
    listing_reply(listing);
}
