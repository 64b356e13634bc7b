/* Writes /metrics/detailed a sample at a time, for the query's `family` and `vhost` parameters. */
#pragma once

#include "admin/http/call.h"

/* Whether the query names one of `families`, in which each stands between spaces. */
bool detailed_is_asked_for(const struct call *call, const char *families);

/* Writes `start`, whose contents it takes over, and then the objects' series. */
struct producer *detailed_create(const struct call *call, struct buffer *start);
