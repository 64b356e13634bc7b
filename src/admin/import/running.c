#include "admin/import/running.h"

#include "base/memory.h"

struct running_import {
    struct imports *imports;
    json_t *id;
    api_respond_fn *respond;
    void *context;
};

static void on_ended(void *context, const struct api_response *response)
{
    struct running_import *import = context;
    json_object_del(import->imports->running, json_string_value(import->id));
    import->respond(import->context, response);
    json_decref(import->id);
    free(import);
}

void import_mark_running(struct call *call)
{
    struct running_import *import = allocate(sizeof *import);
    *import =
        (struct running_import){call->api->imports, json_incref(json_object_get(call->body, "id")),
                                call->respond, call->context};
    json_object_set_new(import->imports->running, json_string_value(import->id), json_true());
    call->respond = on_ended;
    call->context = import;
}
