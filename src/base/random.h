/* Unguessable bytes and names. */
#pragma once

#include "base/bytes.h"

enum { RANDOM_NAME_SUFFIX = 22 };

void random_fill(void *out, size_t size);

/* `prefix` and RANDOM_NAME_SUFFIX URL-safe characters. The caller releases it with bytes_free. */
struct bytes random_name(const char *prefix);
