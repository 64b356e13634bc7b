/* What a fuzz target defines, and how it reads its input. A failed EXPECT aborts. */
#pragma once

#include "test.h"

/* Each fuzz_*.c defines this. */
void fuzz(struct bytes input);

/* The name is libFuzzer's. replay.c calls it too. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* These take from the front of `input`, and give zero or no bytes once it is used up. */
uint8_t next_byte(struct bytes *input);
struct bytes next_bytes(struct bytes *input); /* up to 255, with their count before them */

#define NEXT_OF(input, choices) (choices)[next_byte(input) % COUNT_OF(choices)]

/* A copy with nothing after it, so that AddressSanitizer sees a read past its end. Release it with
 * bytes_free. */
struct bytes exact_copy(struct bytes value);
