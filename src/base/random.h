/* Unguessable bytes and names. */
#pragma once

#include "base/bytes.h"

void random_fill(void *out, size_t size);

/* `prefix` and 22 URL-safe characters. The caller releases it with bytes_free. */
struct bytes random_name(const char *prefix);
