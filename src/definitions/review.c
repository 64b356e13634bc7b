#include "definitions/review.h"

#include <strings.h>

#include "base/memory.h"
#include "broker/queue/type_table.h"
#include "definitions/lenient.h"
#include "definitions/review_configuration.h"
#include "definitions/review_topology.h"
#include "definitions/vhost_limits.h"

const char *const verdict_names[VERDICT_COUNT] = {"works", "differs", "blocks"};

static void (*const reviewers[KIND_COUNT])(struct finding *finding) = {
    [KIND_VHOST] = review_vhost,
    [KIND_USER] = review_user,
    [KIND_PERMISSION] = review_permission,
    [KIND_TOPIC_PERMISSION] = review_topic_permission,
    [KIND_GLOBAL_PARAMETER] = review_global_parameter,
    [KIND_PARAMETER] = review_parameter,
    [KIND_EXCHANGE] = review_exchange,
    [KIND_QUEUE] = review_queue,
    [KIND_BINDING] = review_binding,
    [KIND_POLICY] = review_policy,
};

struct progress {
    struct review review;
    const char *vhost;
    bool is_from_rabbitmq_3;
    json_t *existing; /* indexes */
    json_t *known;
    json_t *seen;
    json_t *admitted; /* the items of one list that do not block */
};

static char *name_of(enum kind kind, const json_t *item, size_t place)
{
    if (kind == KIND_BINDING && *json_text_at(item, "destination"))
        return format_text("%s -> %s [%s]", json_text_at(item, "source"),
                           json_text_at(item, "destination"), json_text_at(item, "routing_key"));
    if (kind == KIND_TOPIC_PERMISSION && *json_text_at(item, "user"))
        return format_text("%s on %s", json_text_at(item, "user"), json_text_at(item, "exchange"));
    const char *name = json_text_at(item, kind == KIND_PERMISSION ? "user" : "name");
    return *name ? format_text("%s", name) : format_text("(number %zu)", place + 1);
}

static json_t *describe(const char *noun, const char *name, const struct finding *finding)
{
    struct bytes note = bytes_of_text(finding->note.text);
    while (!bytes_are_utf8(note)) /* it may have been cut inside a character */
        note.size--;
    return json_pack("{s:s, s:s, s:s, s:s, s:s%}", "verdict", verdict_names[finding->verdict],
                     "kind", noun, "vhost", json_text_at(finding->item, "vhost"), "name", name,
                     "note", note.data, note.size);
}

json_t *review_describe(enum kind kind, size_t place, const struct finding *finding)
{
    char *name = name_of(kind, finding->item, place);
    json_t *described = describe(kinds[kind].noun, name, finding);
    free(name);
    return described;
}

static void report_item(struct review *review, enum kind kind, size_t place,
                        const struct finding *finding)
{
    json_t *described = review_describe(kind, place, finding);
    review->counts[finding->verdict]++;
    json_array_append_new(review->findings, described);
    if (finding->verdict == VERDICT_BLOCKS)
        json_array_append_new(review->blocking,
                              json_pack("{s:O, s:i, s:I}", "finding", described, "kind", kind,
                                        "place", (json_int_t)place));
}

static void report_section(struct review *review, const char *name, const struct finding *finding)
{
    json_t *described = describe("section", name, finding);
    review->counts[finding->verdict]++;
    json_array_append_new(review->findings, described);
    if (finding->verdict == VERDICT_BLOCKS)
        json_array_append_new(review->blocking,
                              json_pack("{s:O, s:s}", "finding", described, "section", name));
}

static bool has_its_place(const struct progress *progress, enum kind kind, struct finding *finding)
{
    if (!json_is_object(finding->item))
        return finding_note(finding, VERDICT_BLOCKS, "it must be a JSON object");
    if (progress->vhost && !kinds[kind].is_in_vhost_export)
        return finding_note(
            finding, VERDICT_BLOCKS,
            "this is the export of a whole server; import it without naming a vhost");
    if (strcmp(kinds[kind].keys[0], "vhost") != 0)
        return true;
    if (progress->vhost)
        json_object_set_new(finding->item, "vhost", json_string(progress->vhost));
    if (!json_object_get(finding->item, "vhost"))
        return finding_note(
            finding, VERDICT_BLOCKS,
            "it has no 'vhost'; to import the export of one vhost, name one with --vhost");
    return require_name(finding, "vhost", false) && require_known(finding, KIND_VHOST, "vhost");
}

static bool is_unchanged(json_t *current, const json_t *item)
{
    for (void *at = json_object_iter(current); at; at = json_object_iter_next(current, at))
        if (!json_equal(json_object_iter_value(at),
                        json_object_get(item, json_object_iter_key(at))))
            return false;
    return !json_object_get(item, "password");
}

static void plan(struct progress *progress, enum kind kind, json_t *item)
{
    json_t *current = index_find(progress->existing, kind, item);
    if (current && (!kinds[kind].is_configuration || is_unchanged(current, item)))
        return;
    json_array_append(items_of(progress->review.to_put, kind), item);
    if (current)
        json_array_append(items_of(progress->review.replaced, kind), current);
}

/* Of two items with the same keys, RabbitMQ keeps the first declaration and the last setting. */
static bool first_counts(enum kind kind)
{
    return kind == KIND_EXCHANGE || kind == KIND_QUEUE || kind == KIND_BINDING;
}

/* An item that blocks becomes known too, so that it is not blamed again on all that refer to it. */
static void admit(struct progress *progress, enum kind kind, struct finding *finding)
{
    const json_t *twin = index_find(progress->seen, kind, finding->item);
    if (twin && !json_equal(twin, finding->item) && kind != KIND_BINDING)
        finding_note(finding, VERDICT_DIFFERS, "the file has it twice, and the %s counts",
                     first_counts(kind) ? "first" : "last");
    if (twin && first_counts(kind))
        return;
    index_add(progress->seen, kind, finding->item);
    index_add(progress->known, kind, finding->item);
    if (finding->verdict != VERDICT_BLOCKS)
        json_array_append(progress->admitted, finding->item);
}

static void review_item(struct progress *progress, enum kind kind, json_t *item, size_t place)
{
    struct finding finding = {.item = item,
                              .existing = progress->existing,
                              .known = progress->known,
                              .is_from_rabbitmq_3 = progress->is_from_rabbitmq_3};
    if (has_its_place(progress, kind, &finding)) {
        lenient_read(kind, &finding);
        reviewers[kind](&finding);
        if (!finding.is_left_out)
            admit(progress, kind, &finding);
    }
    report_item(&progress->review, kind, place, &finding);
}

static void review_list(struct progress *progress, enum kind kind, const json_t *items)
{
    progress->admitted = json_array();
    for (size_t i = 0; i < json_array_size(items); i++)
        review_item(progress, kind, json_array_get(items, i), i);
    for (size_t i = 0; i < json_array_size(progress->admitted); i++) {
        json_t *item = json_array_get(progress->admitted, i);
        if (index_find(progress->seen, kind, item) == item)
            plan(progress, kind, item);
    }
    json_decref(progress->admitted);
}

static bool is_list_name(const char *name, int (*compare)(const char *, const char *))
{
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        if (compare(name, kinds[kind].list) == 0)
            return true;
    return false;
}

/* Strings beside the lists only say where the document came from. */
static void review_section(struct finding *finding, const char *name, const json_t *value)
{
    if (is_list_name(name, strcmp)) {
        if (!json_is_array(value) && !json_is_null(value))
            finding_note(finding, VERDICT_BLOCKS, "it must be a JSON list");
    } else if (strcmp(name, "metadata") == 0) {
        const struct queue_type *type = queue_type_named(json_bytes(value, "default_queue_type"));
        if (type && type != default_queue_type)
            finding_note(finding, VERDICT_DIFFERS,
                         "left out: set default_queue_type on the vhost yourself");
    } else if (json_array_size(value) || json_object_size(value)) {
        finding_note(finding, is_list_name(name, strcasecmp) ? VERDICT_BLOCKS : VERDICT_DIFFERS,
                     "definitions have no such section; check its spelling");
    }
}

static void review_sections(struct review *review, json_t *document)
{
    bool has_list = false;
    for (void *at = json_object_iter(document); at; at = json_object_iter_next(document, at)) {
        struct finding finding = {0};
        has_list |= is_list_name(json_object_iter_key(at), strcmp);
        review_section(&finding, json_object_iter_key(at), json_object_iter_value(at));
        if (finding.verdict != VERDICT_WORKS)
            report_section(review, json_object_iter_key(at), &finding);
    }
    if (!has_list)
        report_section(
            review, "queues",
            &(struct finding){.verdict = VERDICT_BLOCKS,
                              .note = {"this is no definitions export: it has none of the lists"}});
}

static bool is_from_rabbitmq_3(const json_t *document)
{
    return bytes_start_with(json_bytes(document, "rabbit_version"), BYTES("3.")) ||
           bytes_start_with(json_bytes(document, "rabbitmq_version"), BYTES("3."));
}

struct review review_document(json_t *document, const json_t *existing, const char *vhost)
{
    struct progress progress = {.review = {.findings = json_array(),
                                           .blocking = json_array(),
                                           .to_put = document_create(),
                                           .replaced = document_create()},
                                .vhost = vhost,
                                .is_from_rabbitmq_3 = is_from_rabbitmq_3(document),
                                .existing = json_object(),
                                .seen = json_object()};
    vhost_limits_to_parameters(document);
    index_add_all(progress.existing, existing);
    progress.known = json_copy(progress.existing);
    review_sections(&progress.review, document);
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        review_list(&progress, kind, items_of(document, kind));
    json_decref(progress.existing);
    json_decref(progress.known);
    json_decref(progress.seen);
    return progress.review;
}

static bool is_of_one_vhost(const json_t *document)
{
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        const json_t *first = json_array_get(items_of(document, kind), 0);
        if (first && !kinds[kind].is_in_vhost_export)
            return false;
        if (kind >= KIND_EXCHANGE && kind <= KIND_BINDING && json_object_get(first, "vhost"))
            return false;
    }
    return true;
}

struct review review_for_new_server(json_t *document)
{
    json_t *existing =
        json_pack("{s:[{s:s, s:s}], s:[{s:s}]}", "vhosts", "name", "/", "default_queue_type",
                  default_queue_type->name, "users", "name", "guest");
    struct review review =
        review_document(document, existing, is_of_one_vhost(document) ? "/" : NULL);
    json_decref(existing);
    return review;
}

json_t *review_report(const struct review *review)
{
    json_t *added = json_object();
    json_t *replaced = json_object();
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        json_int_t put = (json_int_t)json_array_size(items_of(review->to_put, kind));
        json_int_t old = (json_int_t)json_array_size(items_of(review->replaced, kind));
        json_object_set_new(added, kinds[kind].list, json_integer(put - old));
        json_object_set_new(replaced, kinds[kind].list, json_integer(old));
    }
    json_t *names = json_array();
    const json_t *users = items_of(review->replaced, KIND_USER);
    for (size_t i = 0; i < json_array_size(users); i++)
        json_array_append(names, json_object_get(json_array_get(users, i), "name"));
    return json_pack("{s:O, s:o, s:o, s:o}", "findings", review->findings, "added", added,
                     "replaced", replaced, "replaced_users", names);
}

void review_warn_of_users(const struct review *review)
{
    for (size_t i = 0; i < json_array_size(review->findings); i++) {
        const json_t *finding = json_array_get(review->findings, i);
        if (bytes_are(json_bytes(finding, "kind"), kinds[KIND_USER].noun) &&
            bytes_are(json_bytes(finding, "verdict"), verdict_names[VERDICT_DIFFERS]))
            log_warning("user '%s': %s", json_text_at(finding, "name"),
                        json_text_at(finding, "note"));
    }
}

void review_free(struct review *review)
{
    json_decref(review->findings);
    json_decref(review->blocking);
    json_decref(review->to_put);
    json_decref(review->replaced);
}
