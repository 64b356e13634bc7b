/* A definitions document, as `check` and an import read it, and then those who use what it sets. */
#include "broker/queue/argument_table.h"
#include "definitions/components.h"
#include "definitions/parse.h"
#include "definitions/portable.h"
#include "definitions/shovel_check.h"
#include "definitions/skip.h"
#include "definitions/upstream_check.h"
#include "federation/upstream.h"
#include "supervisor/shovels/definition.h"
#include "target.h"

static void check_findings(const struct review *review)
{
    size_t count = 0;
    for (enum verdict verdict = 0; verdict < VERDICT_COUNT; verdict++)
        count += review->counts[verdict];
    EXPECT_NUMBER(json_array_size(review->findings), count);
    EXPECT_NUMBER(json_array_size(review->blocking), review->counts[VERDICT_BLOCKS]);
    for (size_t i = 0; i < count; i++) {
        const json_t *finding = json_array_get(review->findings, i);
        EXPECT(json_bytes(finding, "note").size ||
               bytes_are(json_bytes(finding, "verdict"), verdict_names[VERDICT_WORKS]));
    }
    json_t *report = review_report(review);
    EXPECT(report != NULL);
    json_decref(report);
}

static void check_parameter(json_t *parameter)
{
    const struct component *component = component_named(json_bytes(parameter, "component"));
    json_t *value = json_object_get(parameter, "value");
    if (component->without_secrets)
        json_decref(component->without_secrets(value));
    if (strcmp(component->name, SHOVEL_COMPONENT) == 0) {
        struct shovel_definition shovel;
        shovel_definition_read(&shovel, parameter);
        EXPECT(shovel.reconnect_ms >= 0 && shovel.settings.queue.size <= UINT8_MAX);
        shovel_definition_free(&shovel);
    } else if (strcmp(component->name, UPSTREAM_COMPONENT) == 0) {
        struct upstream upstream = upstream_read(value, BYTES("orders"), true);
        EXPECT(upstream.reconnect_ms > 0 && upstream.max_hops >= 0);
        upstream_free(&upstream);
    }
}

/* An export is made from the API's view of a queue, which has this member only for that argument.
 */
static void view_queue(json_t *queue)
{
    json_t *arguments = json_object_get(queue, "arguments");
    json_object_del(queue, DEFAULT_LIMIT_MEMBER);
    json_object_set(queue, DEFAULT_LIMIT_MEMBER,
                    json_object_get(arguments, DEFAULT_LIMIT_ARGUMENT));
    json_object_del(arguments, DEFAULT_LIMIT_ARGUMENT);
}

static json_t *export_of(const json_t *document)
{
    json_t *exported = document_create();
    struct portable_export export = portable_export_begin(NULL, "cluster");
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        for (size_t i = 0; i < json_array_size(items_of(document, kind)); i++)
            json_array_append_new(
                items_of(exported, kind),
                portable_export_item(&export, kind, json_array_get(items_of(document, kind), i)));
    portable_export_end(&export);
    return exported;
}

/* What an import takes can be used, and its export is imported again. */
static void check_import(json_t *document)
{
    json_t *existing = json_pack("{s:[{s:s, s:s}], s:[{s:s}]}", "vhosts", "name", "/",
                                 "default_queue_type", "classic", "users", "name", "guest");
    json_t *skipped = json_array();
    struct review review = review_skipping(document, existing, NULL, skipped);
    check_findings(&review);
    for (size_t i = 0; i < json_array_size(items_of(review.to_put, KIND_PARAMETER)); i++)
        check_parameter(json_array_get(items_of(review.to_put, KIND_PARAMETER), i));

    for (size_t i = 0; i < json_array_size(items_of(review.to_put, KIND_QUEUE)); i++)
        view_queue(json_array_get(items_of(review.to_put, KIND_QUEUE), i));
    json_t *exported = export_of(review.to_put);
    json_decref(portable_caveats(exported));
    struct review again = review_document(exported, existing, NULL);
    EXPECT_TEXT(json_text_at(json_object_get(json_array_get(again.blocking, 0), "finding"), "note"),
                "");
    review_free(&again);
    json_decref(exported);
    review_free(&review);
    json_decref(skipped);
    json_decref(existing);
}

void fuzz(struct bytes input)
{
    json_error_t error;
    json_t *document = definitions_parse(input, &error);
    json_t *with_last_keys = json_loadb((const char *)input.data, input.size, 0, NULL);
    EXPECT(!document == !with_last_keys && (document || *error.text));
    EXPECT_NUMBER(json_object_size(document), json_object_size(with_last_keys));
    if (json_is_object(document)) {
        struct review review = review_for_new_server(with_last_keys);
        check_findings(&review);
        review_free(&review);
        check_import(document);
    }
    json_decref(document);
    json_decref(with_last_keys);
}
