/* /api/nodes, and what else is asked about one server. */
#pragma once

#include "admin/http/route.h"

extern const struct api_route node_routes[];

/* A new array, as the overview has it too. */
json_t *exchange_type_list(void);
