/* /api/federation-links */
#pragma once

#include "admin/http/route.h"

extern const struct api_route federation_routes[];
