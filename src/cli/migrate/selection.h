/* Which of the source's definitions belong at the target, and in which form. */
#pragma once

#include "cli/migrate/survey.h"

/* The names of the global parameters in which migrations keep their ledgers begin so. */
#define LEDGER_PREFIX "pgque-amqp.migrate."

/* A new document, which shares no item with the survey. */
json_t *selection_make(const struct survey_of_brokers *survey, bool is_first);

/* Whether a queue or an exchange serves a bridge or the source's own federation. The queue of
 * another broker's link is moved like any, and keeps that link's messages until it comes to the
 * target. */
bool is_internal_to_link(const struct survey_of_brokers *survey, const json_t *item);

/* Whether RabbitMQ keeps that queue for a subscriber over MQTT or STOMP, who could not read it at
 * the target. */
bool is_subscription(const json_t *queue);

/* Whether the source's queue has that argument, or policy key. `name` has no "x-". */
bool queue_has_setting(const json_t *queue, const char *name);
