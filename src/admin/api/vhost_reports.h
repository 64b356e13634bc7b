/* What each vhost holds, for those who would otherwise list all its queues to count them. */
#pragma once

#include "admin/http/route.h"

extern const struct api_route vhost_report_routes[];
