/* Where a message would be routed, without publishing it. */
#pragma once

#include "admin/http/route.h"

extern const struct api_route routing_routes[];
