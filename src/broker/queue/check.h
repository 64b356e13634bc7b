/* Checks a queue's declaration, in RabbitMQ's words. */
#pragma once

#include "broker/queue/type.h"

struct outcome queue_definition_check(const struct subject *subject,
                                      const struct queue_definition *definition);

/* The name of an argument whose value no queue of any type would take, or NULL. */
const char *queue_argument_with_wrong_value(struct bytes arguments);

/* For a redeclare. `current` must have passed queue_definition_check. */
struct outcome queue_arguments_check_same(const struct subject *subject, struct bytes received,
                                          struct bytes current);
