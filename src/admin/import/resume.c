#include "admin/import/resume.h"

#include "admin/http/forwarder.h"
#include "admin/import/import.h"
#include "amqp/connection.h"

enum { LOOK_EVERY_MS = 1000 };

static bool is_ours(const struct api *api, const json_t *pending)
{
    const struct broker *broker = api->server->broker;
    const json_t *nodes = configuration_list(broker, "nodes");
    int64_t node = json_number_at(pending, "node");
    if (!configuration_node(broker, node))
        node = json_number_at(json_array_get(nodes, json_array_size(nodes) - 1), "id");
    return node && node == api->forwarder->this_node(api);
}

static void log_outcome(void *context, const struct api_response *response)
{
    (void)context;
    if (response->status < HTTP_BADREQUEST)
        log_info("finished an import that was interrupted");
}

static void resume(struct imports *imports, const char *id, const json_t *pending)
{
    struct bytes plan = json_bytes(pending, "plan");
    json_t *tries = json_integer(json_number_at(imports->tries, id) + 1);
    json_object_set_new(imports->tries, id, tries);
    struct call *call = call_create(imports->api, log_outcome, NULL);
    call->is_trusted = true;
    call->user_name = bytes_copy(NO_BYTES);
    call->body = json_loadb((const char *)plan.data, plan.size, 0, NULL);
    json_object_set(call->body, "tries", tries);
    import_resume(call);
}

void imports_resume(struct imports *imports)
{
    struct broker *broker = imports->api->server->broker;
    timer_set(&broker->clock, &imports->timer, broker->clock.now + LOOK_EVERY_MS);
    if (broker->stopping || broker->journal.is_stalled || !configuration_version(broker))
        return;
    const json_t *pending = configuration_list(broker, "imports");
    if (!json_array_size(pending))
        json_object_clear(imports->tries);
    for (size_t i = 0; i < json_array_size(pending); i++) {
        const json_t *import = json_array_get(pending, i);
        const char *id = json_string_value(json_object_get(import, "id"));
        if (!json_object_get(imports->running, id) && is_ours(imports->api, import))
            resume(imports, id, import);
    }
}

static void on_due(struct timer *timer)
{
    imports_resume(CONTAINER_OF(timer, struct imports, timer));
}

void imports_init(struct imports *imports, struct api *api)
{
    *imports = (struct imports){api, json_object(), json_object(), {.fire = on_due}};
    api->imports = imports;
}

void imports_free(struct imports *imports)
{
    timer_cancel(&imports->api->server->broker->clock, &imports->timer);
    json_decref(imports->running);
    json_decref(imports->tries);
}
