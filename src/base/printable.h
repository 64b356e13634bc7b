/* Other people's bytes as text that is safe on a terminal and in a log. */
#pragma once

#include "base/bytes.h"

#define PRINTABLE_SIZE(size) ((size)*4 + 1)

/* Writes `text` and a NUL to `out`, which has PRINTABLE_SIZE(text.size) bytes. Each byte of a
 * control character, and each that is not UTF-8, becomes \xNN. */
void printable_write(char *out, struct bytes text);
