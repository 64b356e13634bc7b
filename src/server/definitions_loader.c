#include "server/definitions_loader.h"

#include "admin/http/router.h"
#include "amqp/connection.h"

/* A vhost is unavailable for a moment while it changes hands, as when servers start together. */
enum { MOST_TRIES = 10, TRY_AGAIN_MS = 500 };

static void go_on_after(struct definitions_loader *loader, int64_t delay)
{
    struct clock *clock = &loader->api->server->broker->clock;
    timer_set(clock, &loader->timer, clock->now + delay);
}

static void on_answer(void *context, const struct api_response *response)
{
    struct definitions_loader *loader = context;
    struct bytes path = json_bytes(json_array_get(loader->files, loader->next), "path");
    struct bytes reason = json_bytes(response->body, "reason");
    if (response->status < HTTP_BADREQUEST) {
        log_info("loaded the definitions in %.*s", PRINT_BYTES(path));
        loader->next++;
        loader->tries = 0;
        go_on_after(loader, 0);
    } else if (response->status == HTTP_SERVUNAVAIL && loader->tries < MOST_TRIES) {
        log_warning("cannot load %.*s yet: %.*s", PRINT_BYTES(path), PRINT_BYTES(reason));
        go_on_after(loader, TRY_AGAIN_MS);
    } else {
        loader->state = LOADER_FAILED;
        problem_set(&loader->problem,
                    "cannot load %.*s: %.*s; mend that, or start without --load-definitions",
                    PRINT_BYTES(path), PRINT_BYTES(reason));
    }
}

static bool has_member(const json_t *items, const char *key, const char *value)
{
    for (size_t i = 0; i < json_array_size(items); i++)
        if (bytes_are(json_bytes(json_array_get(items, i), key), value))
            return true;
    return false;
}

static bool relies_on_default_vhost(json_t *document)
{
    bool is_used = false;
    for (void *at = json_object_iter(document); at; at = json_object_iter_next(document, at))
        is_used |= has_member(json_object_iter_value(at), "vhost", "/");
    return is_used && !has_member(json_object_get(document, "vhosts"), "name", "/");
}

/* A file that was written for a running server takes `/` for granted, which a database that began
 * with definitions lacks. */
static void supply_default_vhost(const struct broker *broker, json_t *document)
{
    if (configuration_vhost(broker, BYTES("/")) || !relies_on_default_vhost(document))
        return;
    if (!json_object_get(document, "vhosts"))
        json_object_set_new(document, "vhosts", json_array());
    json_array_append_new(json_object_get(document, "vhosts"), json_pack("{s:s}", "name", "/"));
}

static void on_due(struct timer *timer)
{
    struct definitions_loader *loader = CONTAINER_OF(timer, struct definitions_loader, timer);
    const struct broker *broker = loader->api->server->broker;
    json_t *document = json_object_get(json_array_get(loader->files, loader->next), "document");
    if (!document)
        loader->state = LOADER_DONE;
    if (!document || broker->stopping)
        return;
    supply_default_vhost(broker, document);
    char *body = json_dumps(document, JSON_COMPACT);
    struct api_request request = {.method = EVHTTP_REQ_POST,
                                  .uri = "/api/definitions",
                                  .user_name = NO_BYTES,
                                  .body = bytes_of_text(body),
                                  .is_trusted = true};
    loader->tries++;
    router_serve(loader->api, &request, on_answer, loader);
    free(body);
}

void definitions_loader_start(struct definitions_loader *loader, const struct api *api,
                              const json_t *files)
{
    *loader = (struct definitions_loader){.api = api, .files = files, .timer.fire = on_due};
    go_on_after(loader, 0);
}

void definitions_loader_stop(struct definitions_loader *loader)
{
    if (loader->api)
        timer_cancel(&loader->api->server->broker->clock, &loader->timer);
}
