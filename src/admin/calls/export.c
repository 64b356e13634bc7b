#include "admin/calls/export.h"

#include "broker/broker.h"
#include "definitions/portable.h"

struct export
{
    struct producer producer;
    struct portable_export portable;
    json_t *configuration;
    struct texts texts;
    enum kind kind;
    bool is_in_list;
    size_t next; /* of the kind's items in the configuration, or of the vhosts in `texts` */
    const char *text_at;
    size_t written; /* of the kind */
};

static json_t *next_listed(struct export *export)
{
    const char *start;
    while (!(start = text_next_item(export->text_at))) {
        size_t index = export->next++ * TOPOLOGY_KINDS + export->kind - KIND_EXCHANGE;
        if (index >= export->texts.count)
            return NULL;
        export->text_at = (const char *)export->texts.all[index].data;
    }
    return text_parse(start, &export->text_at);
}

/* A new reference, or NULL after the kind's last. */
static json_t *next_item(struct export *export)
{
    if (export->kind >= KIND_EXCHANGE && export->kind < KIND_EXCHANGE + TOPOLOGY_KINDS)
        return next_listed(export);
    return json_incref(
        json_array_get(items_of(export->configuration, export->kind), export->next++));
}

static void begin_list(struct export *export, struct buffer *out)
{
    buffer_add_format(out, ",\"%s\":[", kinds[export->kind].list);
    export->is_in_list = true;
    export->next = export->written = 0;
}

static void continue_list(struct export *export, struct buffer *out)
{
    json_t *item = next_item(export);
    if (!item) {
        buffer_add_u8(out, ']');
        export->is_in_list = false;
        export->kind++;
        return;
    }
    json_t *portable = portable_export_item(&export->portable, export->kind, item);
    if (portable && export->written++)
        buffer_add_u8(out, ',');
    if (portable)
        text_add_json(out, portable);
    json_decref(portable);
    json_decref(item);
}

static bool produce(struct producer *producer, struct buffer *out)
{
    struct export *export = CONTAINER_OF(producer, struct export, producer);
    if (export->kind == 0 && !export->is_in_list)
        buffer_add(out, BYTES("{\"product_name\":\"pgque-amqp\","
                              "\"product_version\":\"" PGQUE_AMQP_VERSION "\""));
    if (export->is_in_list)
        continue_list(export, out);
    else if (export->portable.vhost && !kinds[export->kind].is_in_vhost_export)
        export->kind++;
    else
        begin_list(export, out);
    if (export->kind == KIND_COUNT)
        buffer_add_u8(out, '}');
    return export->kind < KIND_COUNT;
}

static void destroy(struct producer *producer)
{
    struct export *export = CONTAINER_OF(producer, struct export, producer);
    portable_export_end(&export->portable);
    json_decref(export->configuration);
    texts_free(&export->texts);
    free(export);
}

struct producer *export_create(struct call *call)
{
    struct export *export = allocate(sizeof *export);
    *export = (struct export){.producer = {.produce = produce, .destroy = destroy},
                              .portable = portable_export_begin(
                                  call->values[0], configuration_cluster_name(call->broker)),
                              .configuration = json_copy(call->broker->configuration),
                              .texts = call->texts};
    call->texts = (struct texts){0};
    return &export->producer;
}
