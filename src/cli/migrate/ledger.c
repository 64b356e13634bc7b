#include "cli/migrate/ledger.h"

#include <openssl/evp.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "cli/migrate/selection.h"

enum { DIGEST_BYTES = 9, DIGEST_LENGTH = 12 };

/* In place of the target's digest, for an item that the target has had of its own. */
#define NEVER_IMPORTED "-"

struct digest {
    char text[DIGEST_LENGTH + 1];
};

/* Frees `text`. */
static struct digest digest_text(char *text)
{
    uint8_t hash[EVP_MAX_MD_SIZE];
    struct digest digest;
    if (!EVP_Digest(text, strlen(text), hash, NULL, EVP_sha256(), NULL))
        abort();
    EVP_EncodeBlock((uint8_t *)digest.text, hash, DIGEST_BYTES);
    free(text);
    return digest;
}

static struct digest digest_of(const json_t *item)
{
    return digest_text(json_dumps(item, JSON_COMPACT | JSON_SORT_KEYS));
}

static struct digest key_of(enum kind kind, const json_t *item)
{
    return digest_text(item_identity(kind, item));
}

static const json_t *global_parameter(const struct surveyed_broker *broker, const char *name)
{
    json_t *key = json_string(name);
    const json_t *parameter = index_find_named(broker->index, KIND_GLOBAL_PARAMETER, NULL, key);
    json_decref(key);
    return json_object_get(parameter, "value");
}

/* It is named after the source's cluster, whose address may differ from run to run. A rollback
 * imports the target's id into the source, and with it the ledger, which then shows the name. */
static char *choose_name(const struct survey_of_brokers *survey)
{
    const struct surveyed_broker *source = &survey->brokers[FROM];
    const json_t *id = global_parameter(source, "internal_cluster_id");
    const json_t *parameters = items_of(source->definitions, KIND_GLOBAL_PARAMETER);
    bool has_rolled_back =
        json_equal(id, global_parameter(&survey->brokers[TO], "internal_cluster_id"));
    for (size_t i = 0; has_rolled_back && i < json_array_size(parameters); i++) {
        const char *name = json_text_at(json_array_get(parameters, i), "name");
        if (bytes_start_with(bytes_of_text(name), BYTES(LEDGER_PREFIX)))
            return format_text("%s", name);
    }
    const char *cluster =
        json_is_string(id) ? json_string_value(id) : json_text_at(source->overview, "cluster_name");
    return format_text(LEDGER_PREFIX "%s", digest_text(format_text("%s", cluster)).text);
}

void ledger_open(struct ledger *ledger, const struct survey_of_brokers *survey)
{
    char *name = choose_name(survey);
    const json_t *stored = global_parameter(&survey->brokers[TO], name);
    *ledger = (struct ledger){survey, name, stored,
                              json_is_object(stored) ? json_deep_copy(stored) : json_object()};
}

void ledger_close(struct ledger *ledger)
{
    free(ledger->name);
    json_decref(ledger->entries);
}

static void set_entry(struct ledger *ledger, struct digest key, const char *there, const char *here)
{
    json_object_set_new(ledger->entries, key.text, json_sprintf("%s%s", there, here));
}

/* A change at the source is followed, unless the item has been changed at the target too. */
static bool setting_is_due(struct ledger *ledger, enum kind kind, const json_t *item)
{
    struct digest key = key_of(kind, item);
    struct digest there = digest_of(item);
    const json_t *at_target = index_find(ledger->survey->brokers[TO].index, kind, item);
    const char *entry = json_text_at(ledger->entries, key.text);
    if (strlen(entry) < DIGEST_LENGTH) {
        if (at_target && ledger->stored)
            set_entry(ledger, key, there.text, NEVER_IMPORTED);
        return !at_target || !ledger->stored;
    }
    struct digest here = at_target ? digest_of(at_target) : (struct digest){NEVER_IMPORTED};
    const char *imported = entry[DIGEST_LENGTH] ? entry + DIGEST_LENGTH : here.text;
    bool has_changed = strncmp(entry, there.text, DIGEST_LENGTH) != 0;
    if (has_changed && at_target && strcmp(imported, here.text) == 0)
        return true;
    if (has_changed)
        log_warning("%s '%s' has changed on both brokers, and stays as the target has it",
                    kinds[kind].noun,
                    json_text_at(item, json_object_get(item, "user") ? "user" : "name"));
    set_entry(ledger, key, there.text, imported);
    return false;
}

/* Such a one may have gone from the target without anybody's wish. */
static bool is_transient(const struct ledger *ledger, enum kind kind, const json_t *item)
{
    return !is_set(item, "durable") || is_set(item, "auto_delete") ||
           queue_has_setting(index_find(ledger->survey->queue_index, kind, item), "expires");
}

/* `renewed` is an index of the queues and exchanges that are due once more. */
static bool declaration_is_due(const struct ledger *ledger, enum kind kind, json_t *item,
                               json_t *renewed)
{
    const json_t *target = ledger->survey->brokers[TO].index;
    json_t *vhost = json_object_get(item, "vhost");
    if (!json_object_get(ledger->entries, key_of(kind, item).text))
        return true;
    if (kind == KIND_BINDING) {
        json_t *source = json_object_get(item, "source");
        return index_find_named(renewed, destination_kind(item), vhost,
                                json_object_get(item, "destination")) ||
               index_find_named(renewed, KIND_EXCHANGE, vhost, source);
    }
    if (index_find(target, kind, item) || !is_transient(ledger, kind, item) ||
        name_is_reserved(json_bytes(item, "name")) ||
        !index_find_named(target, KIND_VHOST, NULL, vhost))
        return false;
    index_add(renewed, kind, item);
    return true;
}

json_t *ledger_find_due(struct ledger *ledger, const json_t *selection)
{
    json_t *due = document_create();
    json_t *renewed = json_object();
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        const json_t *items = items_of(selection, kind);
        for (size_t i = 0; i < json_array_size(items); i++) {
            json_t *item = json_array_get(items, i);
            if (kinds[kind].is_configuration ? setting_is_due(ledger, kind, item)
                                             : declaration_is_due(ledger, kind, item, renewed))
                json_array_append(items_of(due, kind), item);
        }
    }
    json_decref(renewed);
    return due;
}

void ledger_enter(struct ledger *ledger, json_t *document)
{
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        const json_t *items = items_of(document, kind);
        for (size_t i = 0; i < json_array_size(items); i++) {
            const json_t *item = json_array_get(items, i);
            set_entry(ledger, key_of(kind, item),
                      kinds[kind].is_configuration ? digest_of(item).text : "", "");
        }
    }
    if (!json_equal(ledger->entries, ledger->stored))
        json_array_append_new(
            items_of(document, KIND_GLOBAL_PARAMETER),
            json_pack("{s:s, s:O}", "name", ledger->name, "value", ledger->entries));
}
