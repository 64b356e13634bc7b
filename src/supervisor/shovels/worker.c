#include "supervisor/shovels/worker.h"

#include "broker/configuration.h"

struct shovel_worker *shovel_worker_create(struct supervisor *supervisor, json_t *parameter)
{
    struct shovel_worker *worker = allocate(sizeof *worker);
    *worker =
        (struct shovel_worker){.supervisor = supervisor,
                               .started_at = clock_wall_time(&supervisor->broker->clock),
                               .progress = {.supervisor = supervisor, .parameter = parameter}};
    shovel_definition_read(&worker->definition, parameter);
    if (!worker->definition.source.uri_count || !worker->definition.target.uri_count) {
        worker->outcome = SHOVEL_GAVE_UP;
        problem_set(&worker->failure, "src-uri or dest-uri is an empty list");
    }
    return worker;
}

void shovel_worker_free(struct shovel_worker *worker)
{
    if (worker->attempt)
        attempt_free(worker->attempt);
    progress_free(&worker->progress);
    shovel_definition_free(&worker->definition);
    free(worker);
}

/* Whether each URI of the end names a vhost that has that owner, in one database with `first`. */
static bool is_beside(const struct broker *broker, const struct shovel_end *end, int64_t owner,
                      struct bytes first)
{
    for (size_t i = 0; i < end->uri_count; i++) {
        struct bytes vhost = bytes_of_text(uri_vhost(&end->uris[i]));
        if (json_number_at(configuration_placement(broker, vhost), "owner") != owner ||
            (!bytes_equal(vhost, first) &&
             (configuration_database(broker, vhost) || configuration_database(broker, first))))
            return false;
    }
    return true;
}

/* By the placements, not by which vhosts are ready: those load one after another. */
static bool can_be_atomic(const struct shovel_worker *worker)
{
    const struct broker *broker = worker->supervisor->broker;
    const struct shovel_definition *definition = &worker->definition;
    if (definition->dials)
        return false;
    int64_t owner = json_number_at(configuration_placement(broker, definition->vhost), "owner");
    struct bytes first = bytes_of_text(uri_vhost(definition->source.uris));
    return is_beside(broker, &definition->source, owner, first) &&
           is_beside(broker, &definition->target, owner, first);
}

static bool has_count(const struct shovel_worker *worker)
{
    return worker->definition.settings.limit == SHOVEL_UNTIL_COUNT;
}

static void start_attempt(struct shovel_worker *worker)
{
    if (has_count(worker) && !worker->progress.is_loaded)
        return;
    if (!worker->forwarded)
        worker->inherited = worker->progress.saved;
    worker->is_atomic = can_be_atomic(worker);
    worker->is_stopping = false;
    worker->started_at = clock_wall_time(&worker->supervisor->broker->clock);
    *worker->failure.text = '\0';
    worker->attempt = attempt_start(worker->supervisor, &worker->definition, worker->is_atomic,
                                    worker->inherited + worker->forwarded);
}

static void end_attempt(struct shovel_worker *worker)
{
    const struct shovel_definition *definition = &worker->definition;
    struct attempt_status status = attempt_status(worker->attempt);
    worker->forwarded += status.mover.moved;
    if (status.mover.state == SHOVEL_FINISHED) {
        worker->outcome = SHOVEL_IS_DONE;
        log_info("shovel '%.*s' in vhost '%.*s' has reached its src-delete-after",
                 PRINT_BYTES(definition->name), PRINT_BYTES(definition->vhost));
    } else if (status.has_ended && !worker->is_stopping) {
        worker->outcome = SHOVEL_GAVE_UP;
        problem_set(&worker->failure, "%s; its reconnect-delay is 0",
                    status.failure ? status.failure : "it failed");
    }
    attempt_free(worker->attempt);
    worker->attempt = NULL;
}

static void review_attempt(struct shovel_worker *worker, enum order order)
{
    if (attempt_status(worker->attempt).has_ended || order == ORDER_ABORT ||
        order == ORDER_WITHHOLD) {
        end_attempt(worker);
    } else if (order == ORDER_STOP || worker->is_retired ||
               worker->is_atomic != can_be_atomic(worker)) {
        worker->is_stopping = true;
        attempt_stop(worker->attempt);
    }
}

void shovel_worker_review(struct shovel_worker *worker)
{
    enum order order =
        supervisor_order(worker->supervisor, worker->definition.vhost, worker->definition.dials);
    if (worker->attempt)
        review_attempt(worker, order);
    if (!worker->attempt && worker->outcome == SHOVEL_GOES_ON) {
        if (order == ORDER_RUN && !worker->is_retired)
            start_attempt(worker);
        else if (order == ORDER_WITHHOLD)
            problem_set(&worker->failure, WITHHELD_DIAL_REASON);
    }
    if (order == ORDER_ABORT)
        return;
    if (worker->outcome == SHOVEL_IS_DONE && !worker->is_retired)
        progress_delete_shovel(&worker->progress);
    else if (has_count(worker))
        progress_save(&worker->progress, worker->inherited + shovel_worker_forwarded(worker));
}

bool shovel_worker_is_idle(const struct shovel_worker *worker)
{
    return !worker->attempt && !worker->progress.request;
}

uint64_t shovel_worker_forwarded(const struct shovel_worker *worker)
{
    return worker->forwarded + (worker->attempt ? attempt_status(worker->attempt).mover.moved : 0);
}
