#include "definitions/finding.h"

#include <stdarg.h>
#include <stdio.h>

#include "broker/topology/vhost_lifecycle.h"
#include "broker/vhost.h"

bool finding_note(struct finding *finding, enum verdict verdict, const char *format, ...)
{
    if (verdict < finding->verdict)
        return finding->verdict != VERDICT_BLOCKS;
    struct problem earlier = verdict == finding->verdict ? finding->note : (struct problem){""};
    struct problem added;
    va_list values;
    va_start(values, format);
    vsnprintf(added.text, sizeof added.text, format, values);
    va_end(values);
    problem_set(&finding->note, "%s%s%s", earlier.text, *earlier.text ? "; " : "", added.text);
    finding->verdict = verdict;
    return verdict != VERDICT_BLOCKS;
}

bool require_name(struct finding *finding, const char *key, bool may_be_empty)
{
    struct bytes name = json_bytes(finding->item, key);
    if (!json_is_string(json_object_get(finding->item, key)) || name.size > UINT8_MAX)
        return finding_note(finding, VERDICT_BLOCKS, "'%s' must be a string of at most 255 bytes",
                            key);
    return name.size || may_be_empty || finding_note(finding, VERDICT_BLOCKS, "'%s' is empty", key);
}

static bool is_known(const struct finding *finding, enum kind kind, json_t *name)
{
    return index_find_named(finding->known, kind, json_object_get(finding->item, "vhost"), name) ||
           (kind == KIND_EXCHANGE &&
            standard_exchange_type(json_bytes(finding->item, "vhost"), json_text(name)));
}

bool require_known(struct finding *finding, enum kind kind, const char *key)
{
    json_t *name = json_object_get(finding->item, key);
    return is_known(finding, kind, name) ||
           finding_note(finding, VERDICT_BLOCKS, "there is no %s '%s'; add it, or remove this item",
                        kinds[kind].noun, json_string_value(name));
}

void note_missing_exchange(struct finding *finding, json_t *name)
{
    if (json_is_string(name) && !is_known(finding, KIND_EXCHANGE, name))
        finding_note(finding, finding->verdict == VERDICT_WORKS ? VERDICT_WORKS : VERDICT_DIFFERS,
                     "nothing declares the exchange '%s' that it passes messages to",
                     json_string_value(name));
}
