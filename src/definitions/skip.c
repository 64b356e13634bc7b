#include "definitions/skip.h"

#include "base/memory.h"
#include "definitions/vhost_limits.h"

/* A shovel would declare a queue in the place of one that is left out, of another type. */
static bool shovel_lacks_an_end(const json_t *gone, const json_t *parameter)
{
    static const struct {
        const char *key;
        enum kind kind;
    } ends[] = {{"src-queue", KIND_QUEUE},
                {"dest-queue", KIND_QUEUE},
                {"src-exchange", KIND_EXCHANGE},
                {"dest-exchange", KIND_EXCHANGE}};
    const json_t *value = json_object_get(parameter, "value");
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        json_t *name = json_object_get(value, ends[i].key);
        if (name && index_find_named(gone, ends[i].kind, json_object_get(parameter, "vhost"), name))
            return true;
    }
    return false;
}

/* The next review finds all that refers to a missing item. This is what it would not. */
static const char *hidden_dependence(const json_t *gone, enum kind kind, const json_t *item)
{
    if (kind == KIND_PERMISSION && index_find(gone, kind, item))
        return "without its topic permission, the user could use any routing key";
    if (kind == KIND_PARAMETER && shovel_lacks_an_end(gone, item))
        return "the queue or exchange at one of its ends is left out";
    return NULL;
}

/* Puts null in the place of an item that blocks, and notes it in the index `gone`. */
static bool remove_blocking(json_t *document, const json_t *blocking, json_t *gone)
{
    const char *section = json_string_value(json_object_get(blocking, "section"));
    if (section)
        return json_object_del(document, section) == 0;
    enum kind kind = (enum kind)json_number_at(blocking, "kind");
    size_t place = (size_t)json_number_at(blocking, "place");
    json_t *items = items_of(document, kind);
    if (kind != KIND_PERMISSION)
        index_add(gone, kind == KIND_TOPIC_PERMISSION ? KIND_PERMISSION : kind,
                  json_array_get(items, place));
    return json_array_set_new(items, place, json_null()) == 0;
}

static void close_gaps(json_t *document, enum kind kind, const json_t *gone, json_t *skipped)
{
    const json_t *items = items_of(document, kind);
    if (!json_is_array(items))
        return;
    json_t *kept = json_array();
    for (size_t i = 0; i < json_array_size(items); i++) {
        struct finding finding = {.item = json_array_get(items, i)};
        if (json_is_null(finding.item))
            continue;
        const char *cause = hidden_dependence(gone, kind, finding.item);
        if (cause) {
            finding_note(&finding, VERDICT_BLOCKS, "%s", cause);
            json_array_append_new(skipped, review_describe(kind, i, &finding));
        } else {
            json_array_append(kept, finding.item);
        }
    }
    json_object_set_new(document, kinds[kind].list, kept);
}

/* Returns whether it removed anything. */
static bool remove_all(json_t *document, const struct review *review, json_t *skipped)
{
    size_t before = json_array_size(skipped);
    json_t *gone = json_object();
    for (size_t i = 0; i < json_array_size(review->blocking); i++) {
        const json_t *blocking = json_array_get(review->blocking, i);
        if (remove_blocking(document, blocking, gone))
            json_array_append(skipped, json_object_get(blocking, "finding"));
    }
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        close_gaps(document, kind, gone, skipped);
    json_decref(gone);
    return json_array_size(skipped) > before;
}

/* A review rewrites what it reads, and would not note the same again, so each reads a copy. */
struct review review_skipping(json_t *document, const json_t *existing, const char *vhost,
                              json_t *skipped)
{
    vhost_limits_to_parameters(document);
    for (enum kind kind = 0; vhost && kind < KIND_COUNT; kind++)
        for (size_t i = 0; i < json_array_size(items_of(document, kind)); i++)
            json_object_set_new(json_array_get(items_of(document, kind), i), "vhost",
                                json_string(vhost));
    for (;;) {
        json_t *copy = json_deep_copy(document);
        struct review review = review_document(copy, existing, vhost);
        json_decref(copy);
        if (!remove_all(document, &review, skipped))
            return review;
        review_free(&review);
    }
}
