/* What amq.rabbitmq.event says of an edit of the configuration. Only the server that makes the edit
 * says it, so each event appears once, and names the user. */
#pragma once

#include "broker/configuration.h"

/* An array of [key, headers] for edits that are about to be made. No header has a password or a
 * hash of one. */
json_t *events_of_edits(const struct broker *broker, const json_t *edits);
