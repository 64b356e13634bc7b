/* What operators set, as opposed to what clients declare. It is a JSON document in the shape of
 * RabbitMQ's definitions. The store holds the truth: an edit takes effect when the store has
 * committed it and hands back the whole document. */
#pragma once

#include "base/log.h"
#include "broker/broker.h"
#include "codec/json.h"

/* 0 while there is none that can be trusted. Each change raises it, so whoever follows the
 * configuration compares it once a loop turn with the last that it saw. */
int64_t configuration_version(const struct broker *broker);

/* Keeps the users, and has the next document count whatever its version. */
void configuration_distrust(struct broker *broker);

/* The items of one kind, such as "policies". Borrowed until the next loop turn. */
json_t *configuration_list(const struct broker *broker, const char *kind);

/* Borrowed likewise, or NULL. The list of vhosts is in the order of their names' bytes. */
json_t *configuration_vhost(const struct broker *broker, struct bytes name);

/* The `value` of a runtime parameter, borrowed likewise, or NULL. The list "parameters" is in the
 * order of vhost, component and name. Values may hold passwords. */
json_t *configuration_parameter(const struct broker *broker, struct bytes vhost,
                                const char *component, struct bytes name);

/* The default name of every database that release 0.1.0 has used. */
#define SHARED_CLUSTER_NAME "pgque-amqp"

/* Both are the same on all servers of a database, borrowed likewise, and never NULL. */
const char *configuration_cluster_name(const struct broker *broker);
const char *configuration_cluster_id(const struct broker *broker);

/* A server that uses the main database, or NULL. */
json_t *configuration_node(const struct broker *broker, int64_t id);

/* A vhost's `owner`, `term`, latest `terms` and own `database`. */
json_t *configuration_placement(const struct broker *broker, struct bytes name);

/* The conninfo of its own database, or NULL. */
static inline const char *configuration_database(const struct broker *broker, struct bytes name)
{
    return json_string_value(json_object_get(configuration_placement(broker, name), "database"));
}

/* Whether the main database is a copy that has not been promoted. Whatever it names outside itself
 * is then production's, and must be left alone. True as well while there is no configuration. */
bool configuration_is_copy(const struct broker *broker);

/* Whether the vhost is not served for that reason. The list "withheld" has those that are not. */
bool configuration_withholds(const struct broker *broker, struct bytes name);

#define WITHHELD_REASON                                                                            \
    "this server runs on a copy of the main database, and leaves the vhost's own database alone; " \
    "see pgque-amqp promote --help"

/* The index of the first item whose `key` is not before `name`, in a list that is in that order. */
size_t configuration_place_of(const json_t *items, const char *key, struct bytes name);

/* The item of that "name" in a list that is in the order of names, or NULL. */
json_t *configuration_find_named(const json_t *items, struct bytes name);
