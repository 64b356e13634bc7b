/* Reads the JSON of a definitions document. */
#pragma once

#include <jansson.h>

#include "base/bytes.h"

/* As json_loadb, but of a repeated key the first counts, as on RabbitMQ. */
json_t *definitions_parse(struct bytes text, json_error_t *error);
