/* x-federation-upstream exchanges, which a downstream broker's link declares in front of its queue.
 * They fan out, but for messages that have made all their hops or have been downstream before. */
#include "broker/exchange/hops.h"
#include "broker/exchange/route.h"

static void upstream_match(struct exchange *exchange, const struct routing *routing,
                           struct route *route)
{
    struct field field;
    int64_t max_hops = 0;
    if (table_find(exchange->arguments, MAX_HOPS_ARGUMENT, &field))
        field_to_integer(field, &max_hops);
    struct place downstream = {table_string(exchange->arguments, DOWNSTREAM_NAME_ARGUMENT),
                               table_string(exchange->arguments, DOWNSTREAM_VHOST_ARGUMENT)};
    if (hops_allow(properties_get(routing->properties, PROPERTY_HEADERS), max_hops, downstream))
        route_reach_every_binding(exchange, routing, route);
}

static struct outcome upstream_check_arguments(const struct subject *subject,
                                               struct bytes arguments)
{
    (void)subject;
    struct field field;
    int64_t max_hops;
    if (!table_find(arguments, MAX_HOPS_ARGUMENT, &field))
        return refuse(REPLY_PRECONDITION_FAILED, "Argument " MAX_HOPS_ARGUMENT " missing");
    if (!field_to_integer(field, &max_hops))
        return refuse(REPLY_PRECONDITION_FAILED,
                      "Argument " MAX_HOPS_ARGUMENT " must be of type long");
    return DONE;
}

const struct exchange_type federation_upstream_exchange = {
    .name = "x-federation-upstream",
    .needs_plugin = true,
    .internal_purpose = "federation",
    .fixed_argument = MAX_HOPS_ARGUMENT,
    .match = upstream_match,
    .check_arguments = upstream_check_arguments,
};
