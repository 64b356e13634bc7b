/* Removing, moving, returning and replaying chosen messages of a queue. */
#pragma once

#include "admin/http/route.h"

extern const struct api_route message_action_routes[];
