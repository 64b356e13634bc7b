/* /api/pgque/access: what the caller may do, for tools that hide what would be refused. */
#pragma once

#include "admin/http/route.h"

extern const struct api_route own_access_routes[];
