/* The status of shovels. They are defined as parameters. */
#pragma once

#include "admin/http/route.h"

extern const struct api_route shovel_routes[];
