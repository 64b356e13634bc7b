/* Files built into the binary. Each table is in name order and ends with a NULL name. */
#pragma once

#include <stddef.h>

struct embedded_file {
    const char *name;
    const char *text; /* ends with a NUL, which `size` leaves out */
    size_t size;
};
