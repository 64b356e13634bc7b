#include "admin/api/shovels.h"

#include "admin/http/columns.h"
#include "admin/http/edit.h"
#include "admin/http/listing.h"
#include "admin/views/shovel_status.h"
#include "definitions/shovel_check.h"
#include "supervisor/shovels/shovels.h"

static bool is_listed(const struct call *call, const struct shovel_definition *definition)
{
    return (!call->values[0] || bytes_are(definition->vhost, call->values[0])) &&
           call_may_see(call, definition->vhost, TAG_ADMINISTRATOR) &&
           configuration_parameter(call->broker, definition->vhost, SHOVEL_COMPONENT,
                                   definition->name);
}

static void list_shovels(struct call *call)
{
    json_t *items = json_array();
    map_for_each (worker, &call->api->shovels->workers, struct shovel_worker)
        if (is_listed(call, &worker->definition))
            json_array_append_new(items, describe_shovel(worker));
    call_reply_list(call, items);
}

static json_t *find_value(const struct call *call)
{
    return configuration_parameter(call->broker, bytes_of_text(call->values[0]), SHOVEL_COMPONENT,
                                   bytes_of_text(call->values[1]));
}

static json_t *identify(const struct call *call)
{
    return json_pack("{s:s, s:s, s:s}", "vhost", call->values[0], "component", SHOVEL_COMPONENT,
                     "name", call->values[1]);
}

static void get_shovel(struct call *call)
{
    const json_t *value = find_value(call);
    json_t *parameter = value ? identify(call) : NULL;
    if (value)
        json_object_set_new(parameter, "value", shovel_without_secrets(value));
    call_reply_found(call, parameter);
}

/* As on RabbitMQ, it is no error if there is none. */
static void delete_shovel(struct call *call)
{
    const json_t *value = find_value(call);
    if (json_is_true(json_object_get(value, "internal")))
        call_refuse(call, HTTP_BADMETHOD, "Protected");
    else if (value)
        call_edit(call, json_pack("{s:{s:[o]}}", "delete", "parameters", identify(call)),
                  HTTP_NOCONTENT);
    else
        call_reply(call, HTTP_NOCONTENT, NULL);
}

static void restart_shovel(struct call *call)
{
    if (find_value(call) && shovels_restart(call->api->shovels, bytes_of_text(call->values[0]),
                                            bytes_of_text(call->values[1])))
        call_reply(call, HTTP_NOCONTENT, NULL);
    else
        call_not_found(call);
}

const struct api_route shovel_routes[] = {
    {EVHTTP_REQ_GET, "/api/shovels", TAG_MONITORING, list_shovels},
    {EVHTTP_REQ_GET, "/api/shovels/{vhost}", TAG_MONITORING, list_shovels},
    {EVHTTP_REQ_GET, "/api/shovels/vhost/{vhost}/*", TAG_MONITORING, get_shovel},
    {EVHTTP_REQ_DELETE, "/api/shovels/vhost/{vhost}/*", TAG_POLICYMAKER, delete_shovel},
    {EVHTTP_REQ_GET, "/api/shovels/vhost/{vhost}/*/restart", TAG_MONITORING, get_shovel},
    {EVHTTP_REQ_DELETE, "/api/shovels/vhost/{vhost}/*/restart", TAG_POLICYMAKER, restart_shovel},
    {0},
};
