/* Where the dead-letter exchanges of queues lead. */
#pragma once

#include "admin/http/route.h"

extern const struct api_route dead_letter_path_routes[];
