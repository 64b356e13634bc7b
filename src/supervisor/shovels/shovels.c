#include "supervisor/shovels/shovels.h"

#include "broker/configuration.h"
#include "definitions/shovel_check.h"

static struct shovel_worker *find_worker(const struct shovels *shovels, struct bytes vhost,
                                         struct bytes name, struct buffer *key)
{
    buffer_add_long_string(key, vhost);
    buffer_add(key, name);
    return MAP_FIND(&shovels->workers, buffer_bytes(key), struct shovel_worker);
}

static void remove_worker(struct shovels *shovels, struct shovel_worker *worker)
{
    shovels->forwarded += shovel_worker_forwarded(worker);
    map_remove(&shovels->workers, &worker->node);
    bytes_free(worker->key);
    shovel_worker_free(worker);
}

/* A changed shovel starts only when its former self has stopped, so that the order is kept. */
static void review_worker(struct shovels *shovels, struct shovel_worker *worker, bool has_changed)
{
    const struct broker *broker = shovels->supervisor->broker;
    const struct shovel_definition *definition = &worker->definition;
    if (has_changed &&
        !json_equal(definition->value, configuration_parameter(broker, definition->vhost,
                                                               SHOVEL_COMPONENT, definition->name)))
        worker->is_retired = true;
    shovel_worker_review(worker);
    if (!supervisor_has_vhost(shovels->supervisor, definition->vhost) ||
        (worker->is_retired && shovel_worker_is_idle(worker)))
        remove_worker(shovels, worker);
}

static void add_worker_unless_found(struct shovels *shovels, json_t *parameter)
{
    struct bytes vhost = json_bytes(parameter, "vhost");
    struct buffer key = {0};
    if (bytes_are(json_bytes(parameter, "component"), SHOVEL_COMPONENT) &&
        supervisor_has_vhost(shovels->supervisor, vhost) &&
        !find_worker(shovels, vhost, json_bytes(parameter, "name"), &key)) {
        struct shovel_worker *worker = shovel_worker_create(shovels->supervisor, parameter);
        worker->key = bytes_copy(buffer_bytes(&key));
        map_add(&shovels->workers, &worker->node, worker->key);
        shovel_worker_review(worker);
    }
    buffer_free(&key);
}

static void review(struct service *service)
{
    struct shovels *shovels = CONTAINER_OF(service, struct shovels, service);
    const struct broker *broker = shovels->supervisor->broker;
    bool has_changed = shovels->seen_version != configuration_version(broker);
    shovels->seen_version = configuration_version(broker);
    map_for_each (worker, &shovels->workers, struct shovel_worker)
        review_worker(shovels, worker, has_changed);
    const json_t *parameters = configuration_list(broker, "parameters");
    for (size_t i = 0; !shovels->supervisor->is_stopping && i < json_array_size(parameters); i++)
        add_worker_unless_found(shovels, json_array_get(parameters, i));
}

static bool has_stopped(const struct service *service)
{
    const struct shovels *shovels = CONTAINER_OF(service, struct shovels, service);
    map_for_each (worker, &shovels->workers, struct shovel_worker)
        if (!shovel_worker_is_idle(worker))
            return false;
    return true;
}

static void destroy(struct service *service)
{
    struct shovels *shovels = CONTAINER_OF(service, struct shovels, service);
    map_for_each (worker, &shovels->workers, struct shovel_worker)
        remove_worker(shovels, worker);
}

void shovels_init(struct shovels *shovels, struct supervisor *supervisor)
{
    *shovels = (struct shovels){
        .service = {.review = review, .has_stopped = has_stopped, .destroy = destroy},
        .supervisor = supervisor};
    supervisor_add(supervisor, &shovels->service);
}

bool shovels_restart(struct shovels *shovels, struct bytes vhost, struct bytes name)
{
    struct buffer key = {0};
    struct shovel_worker *worker = find_worker(shovels, vhost, name, &key);
    buffer_free(&key);
    if (worker && worker->outcome != SHOVEL_IS_DONE)
        worker->is_retired = true;
    supervisor_hurry(shovels->supervisor);
    return worker != NULL;
}
