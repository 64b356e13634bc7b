/* Times in ISO 8601, as microseconds since 1970. */
#pragma once

#include "base/bytes.h"

enum { ISO_TIME_SIZE = 96 };

/* Reads a date, then perhaps a time to the minute or finer, and an offset; without one it is UTC.
 * A space may stand for `T`, and for the `+` that a URL's query turns into one. */
bool iso_time_parse(struct bytes text, int64_t *microseconds);

/* In UTC, such as 2026-01-31T09:30:00.250000+00:00. Returns `out`. */
const char *iso_time_format(int64_t microseconds, char out[ISO_TIME_SIZE]);
