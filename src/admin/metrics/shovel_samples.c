#include "admin/metrics/shovel_samples.h"

#include "admin/metrics/exposition.h"
#include "admin/views/shovel_status.h"
#include "supervisor/shovels/shovels.h"

#define BY_STATE "rabbitmq_shovel_dynamic"
#define FORWARDED "pgque_amqp_shovel_forwarded_total"
#define STATE "pgque_amqp_shovel_state"

static void expose_states(struct buffer *out, const struct shovels *shovels)
{
    static const char *const states[] = {"starting", "running", "blocked", "terminated"};
    expose_family(out, BY_STATE);
    for (size_t i = 0; i < COUNT_OF(states); i++) {
        size_t count = 0;
        map_for_each (worker, &shovels->workers, struct shovel_worker)
            count += strcmp(shovel_state_name(worker), states[i]) == 0;
        expose_sample(out, BY_STATE, json_pack("{s:s}", "status", states[i]), (double)count);
    }
}

static json_t *labels_of(const struct shovel_worker *worker, const char *state)
{
    return json_pack("{s:o, s:o, s:s*}", "vhost", json_from_bytes(worker->definition.vhost),
                     "shovel", json_from_bytes(worker->definition.name), "status", state);
}

static void expose_each(struct buffer *out, const struct shovels *shovels)
{
    expose_family(out, STATE);
    map_for_each (worker, &shovels->workers, struct shovel_worker)
        expose_sample(out, STATE, labels_of(worker, shovel_state_name(worker)), 1);
    expose_family(out, FORWARDED);
    map_for_each (worker, &shovels->workers, struct shovel_worker)
        expose_sample(out, FORWARDED, labels_of(worker, NULL),
                      (double)shovel_worker_forwarded(worker));
}

void expose_shovels(struct buffer *out, const struct call *call, bool is_per_object)
{
    const struct shovels *shovels = call->api->shovels;
    expose_states(out, shovels);
    uint64_t forwarded = shovels->forwarded;
    map_for_each (worker, &shovels->workers, struct shovel_worker)
        forwarded += shovel_worker_forwarded(worker);
    if (is_per_object)
        expose_each(out, shovels);
    else
        expose(out, FORWARDED, NULL, (double)forwarded);
}
