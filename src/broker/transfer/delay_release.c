#include "broker/transfer/delay_release.h"

#include "broker/exchange/delay.h"
#include "broker/exchange/router.h"
#include "broker/transfer/change.h"
#include "broker/transfer/dispatch.h"

bool delay_release(struct journal *journal, const struct delayed_message *delayed)
{
    struct broker *broker = journal->broker;
    struct vhost *vhost = MAP_FIND(&broker->vhosts, delayed->vhost, struct vhost);
    if (!vhost || vhost->journal != journal) /* it has gone to another server meanwhile */
        return false;
    struct exchange *exchange =
        delayed->message ? vhost_find_exchange(vhost, delayed->exchange) : NULL;
    /* SQL's publisher has committed, so no length limit can refuse it any more. */
    struct dispatch dispatch = {.journal = journal,
                                .vhost = vhost,
                                .is_atomic = true,
                                .deduplicates = true,
                                .is_admitted = delayed->is_from_sql};
    bool has_room = true;
    if (exchange) {
        struct message *message =
            delayed->is_from_sql ? message_retain(delayed->message) : delay_mark(delayed->message);
        route_message(broker->route, exchange, message);
        has_room = !dispatch_obstacle(&dispatch, broker->route, message);
        if (has_room)
            dispatch_message(&dispatch, broker->route, message);
        message_release(message);
    }
    if (has_room) {
        struct change *change = change_create(CHANGE_RELEASE, NULL, 0);
        change_set_values(change, &delayed->receipt, 1);
        change->waiter = delayed->waiter;
        dispatch_change(&dispatch, change);
    }
    return has_room;
}
