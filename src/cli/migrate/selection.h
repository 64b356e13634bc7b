/* Which of the source's definitions belong at the target, and in which form. */
#pragma once

#include "cli/migrate/survey.h"

/* The names of the global parameters in which migrations keep their ledgers begin so. */
#define LEDGER_PREFIX "pgque-amqp.migrate."

/* A new document, which shares no item with the survey. */
json_t *selection_make(const struct survey_of_brokers *survey, bool is_first);

/* Whether a queue or an exchange serves a federation link or a bridge, and not an application. */
bool is_internal_to_link(const json_t *item);

/* Whether the source has a client that is not a link of its own, nor a migration. */
bool source_has_clients(const struct survey_of_brokers *survey);

/* Whether the source's queue has that argument, or policy key. `name` has no "x-". */
bool queue_has_setting(const json_t *queue, const char *name);
