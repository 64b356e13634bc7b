/* The few queues that stand out on each server, found without describing the rest. */
#pragma once

#include "admin/http/route.h"

extern const struct api_route summary_routes[];
