#include "admin/http/edit.h"

#include "admin/http/edit_events.h"
#include "admin/http/forwarder.h"
#include "broker/control/reconfigure.h"
#include "broker/session/event.h"

bool call_check_writable(struct call *call)
{
    if (!call->broker->journal.is_stalled && !call->broker->stopping)
        return true;
    call_refuse(call, HTTP_SERVUNAVAIL, "the database is unavailable");
    return false;
}

void call_conclude_edit(struct waiter *waiter, const char *failure)
{
    struct call *call = CONTAINER_OF(waiter, struct call, waiter);
    if (failure)
        call_refuse(call, HTTP_SERVUNAVAIL, failure);
    else
        call->api->forwarder->spread(call);
}

/* Stands between the store and the call's waiter. */
struct announcement {
    struct waiter waiter;
    struct call *call;
    json_t *events;
};

static void announce(struct waiter *waiter, const char *failure)
{
    struct announcement *announcement = CONTAINER_OF(waiter, struct announcement, waiter);
    struct call *call = announcement->call;
    for (size_t i = 0; !failure && i < json_array_size(announcement->events); i++) {
        const json_t *event = json_array_get(announcement->events, i);
        event_publish_by(call->broker, json_string_value(json_array_get(event, 0)),
                         json_incref(json_array_get(event, 1)),
                         call->user_name.size ? call->user_name : BY_THE_SERVER);
    }
    json_decref(announcement->events);
    free(announcement);
    call->waiter.done(&call->waiter, failure);
}

void call_submit_edit(struct call *call, json_t *edits)
{
    struct waiter *waiter = &call->waiter;
    if (events_are_wanted(call->broker)) {
        struct announcement *announcement = allocate(sizeof *announcement);
        *announcement =
            (struct announcement){{announce}, call, events_of_edits(call->broker, edits)};
        waiter = &announcement->waiter;
    }
    configuration_edit(call->broker, edits, waiter);
}

void call_edit(struct call *call, json_t *edits, int status)
{
    if (!call_check_writable(call)) {
        json_decref(edits);
        return;
    }
    call->status = status;
    call->waiter.done = call_conclude_edit;
    call_submit_edit(call, edits);
}
