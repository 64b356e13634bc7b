#include "definitions/judge.h"

#include <stdarg.h>
#include <stdio.h>

#include "broker/vhost.h"

bool rule(struct hearing *hearing, enum verdict verdict, const char *format, ...)
{
    if (verdict < hearing->verdict)
        return hearing->verdict != VERDICT_BLOCKS;
    struct problem earlier = verdict == hearing->verdict ? hearing->note : (struct problem){""};
    struct problem added;
    va_list values;
    va_start(values, format);
    vsnprintf(added.text, sizeof added.text, format, values);
    va_end(values);
    problem_set(&hearing->note, "%s%s%s", earlier.text, *earlier.text ? "; " : "", added.text);
    hearing->verdict = verdict;
    return verdict != VERDICT_BLOCKS;
}

bool require_name(struct hearing *hearing, const char *key, bool may_be_empty)
{
    struct bytes name = json_bytes(hearing->item, key);
    if (!json_is_string(json_object_get(hearing->item, key)) || name.size > UINT8_MAX)
        return rule(hearing, VERDICT_BLOCKS, "'%s' must be a string of at most 255 bytes", key);
    return name.size || may_be_empty || rule(hearing, VERDICT_BLOCKS, "'%s' is empty", key);
}

static bool is_known(const struct hearing *hearing, enum kind kind, json_t *name)
{
    return index_find_named(hearing->known, kind, json_object_get(hearing->item, "vhost"), name) ||
           (kind == KIND_EXCHANGE && standard_exchange_type(json_text(name)));
}

bool require_known(struct hearing *hearing, enum kind kind, const char *key)
{
    json_t *name = json_object_get(hearing->item, key);
    return is_known(hearing, kind, name) ||
           rule(hearing, VERDICT_BLOCKS, "there is no %s '%s'; add it, or remove this item",
                kinds[kind].noun, json_string_value(name));
}

void note_missing_exchange(struct hearing *hearing, json_t *name)
{
    if (json_is_string(name) && !is_known(hearing, KIND_EXCHANGE, name))
        rule(hearing, hearing->verdict == VERDICT_WORKS ? VERDICT_WORKS : VERDICT_DIFFERS,
             "nothing declares the exchange '%s' that it passes messages to",
             json_string_value(name));
}
