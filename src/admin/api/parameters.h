/* Runtime parameters, global parameters, and the cluster's name, which is one of those. */
#pragma once

#include "admin/http/route.h"

extern const struct api_route parameter_routes[];
