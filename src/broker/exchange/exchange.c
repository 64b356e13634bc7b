#include "broker/exchange/exchange.h"

#include "broker/watcher.h"

static bool is_deduplicating(const struct exchange *exchange)
{
    return exchange->matcher == &deduplication_exchange ||
           table_flag(exchange->arguments, "x-message-deduplication");
}

void exchange_apply_policy(struct exchange *exchange)
{
    struct bytes name = exchange->target.name;
    exchange->policy =
        name.size ? policy_for(&exchange->vhost->policies, FOR_EXCHANGES, name) : NULL;
    struct field alternate = {0};
    exchange->has_alternate =
        table_find(exchange->arguments, "alternate-exchange", &alternate) ||
        table_find(policy_settings(exchange->policy), "alternate-exchange", &alternate);
    exchange->alternate = alternate.value;
    if (is_deduplicating(exchange))
        exchange->deduplication =
            deduplication_by_header(exchange->arguments, policy_settings(exchange->policy), false);
    watcher_note_policy(exchange->vhost->broker, &exchange->target);
}

struct exchange *vhost_find_exchange(const struct vhost *vhost, struct bytes name)
{
    return name.size ? MAP_FIND(&vhost->exchanges, name, struct exchange) : vhost->default_exchange;
}
