/* The messages that wait at a delayed exchange: listing them, their bodies, and cancelling. */
#pragma once

#include "admin/http/route.h"

extern const struct api_route delayed_message_routes[];
