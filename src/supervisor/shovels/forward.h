/* What a shovel changes in each message: its exchange and key, its properties, and its headers. */
#pragma once

#include "broker/broker.h"
#include "supervisor/shovels/definition.h"

/* The URIs are those that its two clients are using, as indexes into the definition's. */
void shovel_forward(const struct shovel_definition *definition, const struct broker *broker,
                    size_t source_uri, size_t target_uri, struct shovel_publish *publish);
