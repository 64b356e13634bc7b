/* TEST(name) { ... } defines a test and registers it. Each file is one suite. */
#pragma once

#include <CUnit/CUnit.h>

#include "base/bytes.h"
#include "base/memory.h"

void test_register(const char *file, const char *name, void (*run)(void));

#define TEST(name)                                                                                 \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void register_##name(void)                                 \
    {                                                                                              \
        test_register(__FILE__, #name, name);                                                      \
    }                                                                                              \
    static void name(void)

/* A failed expectation reports what was found, and the test goes on. Each returns whether it held,
 * so that a seeded test can stop at its first difference. */
#define EXPECT(condition) expect_true(condition, #condition, __FILE__, __LINE__)
#define EXPECT_NUMBER(found, wanted) expect_number(found, wanted, #found, __FILE__, __LINE__)
#define EXPECT_BYTES(found, wanted) expect_bytes(found, wanted, __FILE__, __LINE__)
#define EXPECT_TEXT(found, wanted) EXPECT_BYTES(bytes_of_text(found), bytes_of_text(wanted))

bool expect_true(bool holds, const char *source, const char *file, unsigned line);
bool expect_number(int64_t found, int64_t wanted, const char *source, const char *file,
                   unsigned line);
bool expect_bytes(struct bytes found, struct bytes wanted, const char *file, unsigned line);

/* The next number below `limit` in the sequence that the first value of `seed` picks. */
static inline unsigned draw(unsigned *seed, unsigned limit)
{
    return (unsigned)rand_r(seed) % limit;
}
