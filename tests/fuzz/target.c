#include "target.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/log.h"
#include "cpu_limit.h"

bool expect_true(bool holds, const char *source, const char *file, unsigned line)
{
    if (!holds) {
        fprintf(stderr, "%s:%u: expected %s\n", file, line, source);
        abort();
    }
    return true;
}

bool expect_number(int64_t found, int64_t wanted, const char *source, const char *file,
                   unsigned line)
{
    if (found != wanted)
        fprintf(stderr, "%s is %" PRId64 ", not %" PRId64 "\n", source, found, wanted);
    return expect_true(found == wanted, "equal numbers", file, line);
}

bool expect_bytes(struct bytes found, struct bytes wanted, const char *file, unsigned line)
{
    bool same = bytes_equal(found, wanted);
    if (!same)
        fprintf(stderr, "found \"%.*s\" (%zu bytes), not \"%.*s\" (%zu bytes)\n",
                PRINT_BYTES(found), found.size, PRINT_BYTES(wanted), wanted.size);
    return expect_true(same, "equal bytes", file, line);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cpu_limit_begin_input();
    log_set_level(LOG_LEVEL_ERROR);
    fuzz(bytes_at(data, size));
    return 0;
}

uint8_t next_byte(struct bytes *input)
{
    struct bytes byte;
    return take_bytes(input, 1, &byte) ? byte.data[0] : 0;
}

struct bytes next_bytes(struct bytes *input)
{
    size_t count = next_byte(input);
    struct bytes taken = NO_BYTES;
    take_bytes(input, count < input->size ? count : input->size, &taken);
    return taken;
}

struct bytes exact_copy(struct bytes value)
{
    uint8_t *copy = allocate(value.size);
    bytes_put(copy, value);
    return (struct bytes){copy, value.size};
}
