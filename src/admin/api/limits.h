/* The limits of single vhosts and users. */
#pragma once

#include "admin/http/route.h"

extern const struct api_route limit_routes[];
