#include "admin/views/shovel_status.h"

#include <time.h>

#include "admin/views/node.h"

const char *shovel_state_name(const struct shovel_worker *worker)
{
    if (!worker->attempt)
        return worker->outcome == SHOVEL_IS_DONE ? "running"
               : *worker->failure.text           ? "terminated"
                                                 : "starting";
    struct attempt_status status = attempt_status(worker->attempt);
    if (status.mover.state == SHOVEL_STARTING || status.mover.state == SHOVEL_STOPPED)
        return status.failure ? "terminated" : "starting";
    return status.mover.state == SHOVEL_BLOCKED ? "blocked" : "running";
}

static json_t *describe_time(int64_t wall_ms)
{
    char text[32];
    struct tm parts;
    strftime(text, sizeof text, "%F %T", gmtime_r(&(time_t){wall_ms / 1000}, &parts));
    return json_string(text);
}

static json_t *describe_count(uint64_t count, size_t less)
{
    return count == UINT64_MAX ? json_string("unlimited")
                               : json_integer(greater((int64_t)count - (int64_t)less, 0));
}

static json_t *describe_ends(const struct shovel_definition *definition,
                             const struct attempt_status *status)
{
    const struct shovel_end *source = &definition->source;
    const struct shovel_end *target = &definition->target;
    return json_pack("{s:O*, s:s, s:O*, s:O*, s:o*, s:O*, s:s, s:O*, s:O*, s:O*}", "src_uri",
                     json_array_get(source->shown_uris, status->source_uri), "src_protocol",
                     source->protocol, "src_queue", source->queue, "src_exchange", source->exchange,
                     "src_exchange_key",
                     source->exchange ? json_from_bytes(json_text(source->key)) : NULL, "dest_uri",
                     json_array_get(target->shown_uris, status->target_uri), "dest_protocol",
                     target->protocol, "dest_queue", target->queue, "dest_exchange",
                     target->exchange, "dest_exchange_key", target->key);
}

json_t *describe_shovel(const struct shovel_worker *worker)
{
    const struct shovel_definition *definition = &worker->definition;
    const char *state = shovel_state_name(worker);
    struct attempt_status status = {.failure = *worker->failure.text ? worker->failure.text : NULL};
    if (worker->attempt)
        status = attempt_status(worker->attempt);
    json_t *item =
        json_pack("{s:s, s:o, s:o, s:o, s:s, s:s, s:o*}", "node", node_name(), "timestamp",
                  describe_time(worker->started_at), "name", json_from_bytes(definition->name),
                  "vhost", json_from_bytes(definition->vhost), "type", "dynamic", "state", state,
                  "reason", status.failure ? json_from_bytes(bytes_of_text(status.failure)) : NULL);
    if (strcmp(state, "running") != 0 && strcmp(state, "blocked") != 0)
        return item;
    json_object_update_new(item, describe_ends(definition, &status));
    json_object_update_new(
        item, json_pack("{s:s, s:I, s:I, s:o, s:o}", "blocked_status", state, "forwarded",
                        (json_int_t)shovel_worker_forwarded(worker), "pending",
                        (json_int_t)(status.mover.held - status.mover.in_flight), "remaining",
                        describe_count(status.mover.remaining, 0), "remaining_unacked",
                        describe_count(status.mover.remaining, status.mover.in_flight)));
    return item;
}
