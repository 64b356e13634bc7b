/* An export that RabbitMQ accepts. What it would refuse moves into a member of the item that it
 * ignores, `pgque_amqp`, from which an import here puts it back. */
#pragma once

#include "definitions/kinds.h"

/* `existing` is a document of all that the server holds. With `vhost`, exports only that. */
json_t *portable_export(const json_t *existing, const char *vhost);

void portable_restore_user(json_t *user);
void portable_restore_policy(json_t *policy);

/* What RabbitMQ will do otherwise with an export: an array of sentences. */
json_t *portable_caveats(const json_t *export);
