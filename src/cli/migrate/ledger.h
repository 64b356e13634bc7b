/* The record of which definitions have been imported, so that none is imported over what was
 * changed or deleted at the target since. It is a global parameter there, committed with each
 * import.
 *
 * Its keys are digests of items' keys. For an item of the configuration, the value is the digest of
 * the source's item when it was last seen, and then that of the target's just after its import. */
#pragma once

#include "cli/migrate/survey.h"

struct ledger {
    const struct survey_of_brokers *survey;
    char *name;
    const json_t *stored; /* NULL before the first import */
    json_t *entries;
};

void ledger_open(struct ledger *ledger, const struct survey_of_brokers *survey);
void ledger_close(struct ledger *ledger);

/* A new document with the items of `selection` that are due for an import. */
json_t *ledger_find_due(struct ledger *ledger, const json_t *selection);

/* Enters the items of `document`, and adds the ledger to it if that has changed. */
void ledger_enter(struct ledger *ledger, json_t *document);
