/* Field tables from JSON, with the types that RabbitMQ's management API gives each value. */
#pragma once

#include <jansson.h>

#include "codec/table.h"

/* Adds the members of an object. False if a name is longer than 255 bytes. */
bool table_add_json(struct buffer *table, json_t *object);
