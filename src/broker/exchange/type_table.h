/* The exchange types that there are. */
#pragma once

#include "broker/exchange/exchange.h"

extern const struct exchange_type *const exchange_types[];
extern const size_t exchange_type_count;

const struct exchange_type *exchange_type_named(struct bytes name);

/* The type that routes for an exchange of `type`: that itself, or a delayed one's x-delayed-type.
 * NULL if there is none. */
const struct exchange_type *exchange_matcher_for(struct bytes type, struct bytes arguments);

struct outcome unknown_exchange_type(struct bytes name);
