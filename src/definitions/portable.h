/* An export that RabbitMQ accepts. What it would refuse moves into a member of the item that it
 * ignores, `pgque_amqp`, from which an import here puts it back. */
#pragma once

#include "definitions/kinds.h"

struct portable_export {
    char *vhost;   /* the only one that is exported, or NULL */
    json_t *names; /* of the exchanges and queues so far, without which a binding is left out */
    char *cluster_name;
};

struct portable_export portable_export_begin(const char *vhost, const char *cluster_name);
void portable_export_end(struct portable_export *export);

/* A new object, or NULL if the item is not exported. Items must come in the order of their kinds.
 */
json_t *portable_export_item(struct portable_export *export, enum kind kind, json_t *item);

void portable_restore_user(json_t *user);
void portable_restore_policy(json_t *policy);
void portable_restore_parameter(json_t *parameter);
void portable_restore_queue(json_t *queue);

/* The export's user of this name, if RabbitMQ would leave them without a password; else NULL. */
json_t *portable_find_locked_out(const json_t *export, const char *name);

/* What RabbitMQ will do otherwise with an export: an array of sentences. */
json_t *portable_caveats(const json_t *export);
