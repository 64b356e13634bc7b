/* Runs all suites, or those whose file name contains the argument. */
#include <CUnit/Basic.h>
#include <inttypes.h>

#include "base/log.h"
#include "test.h"

void test_register(const char *file, const char *name, void (*run)(void))
{
    if (!CU_registry_initialized() && CU_initialize_registry() != CUE_SUCCESS)
        abort();
    CU_pSuite suite = CU_get_suite(basename(file));
    if (!suite)
        suite = CU_add_suite(basename(file), NULL, NULL);
    if (!CU_add_test(suite, name, run))
        abort();
}

bool expect_true(bool holds, const char *source, const char *file, unsigned line)
{
    return CU_assertImplementation(holds, line, source, file, "", CU_FALSE);
}

bool expect_number(int64_t found, int64_t wanted, const char *source, const char *file,
                   unsigned line)
{
    char text[512] = "";
    if (found != wanted)
        snprintf(text, sizeof text, "%s is %" PRId64 ", not %" PRId64, source, found, wanted);
    return expect_true(found == wanted, text, file, line);
}

bool expect_bytes(struct bytes found, struct bytes wanted, const char *file, unsigned line)
{
    char text[2048] = "";
    bool same = bytes_equal(found, wanted);
    if (!same)
        snprintf(text, sizeof text, "found \"%.*s\" (%zu bytes), not \"%.*s\" (%zu bytes)",
                 PRINT_BYTES(found), found.size, PRINT_BYTES(wanted), wanted.size);
    return expect_true(same, text, file, line);
}

int main(int count, char **arguments)
{
    if (!CU_registry_initialized())
        return EXIT_FAILURE;
    log_set_level(LOG_LEVEL_ERROR);
    for (CU_pSuite suite = CU_get_registry()->pSuite; suite; suite = suite->pNext)
        CU_set_suite_active(suite, count < 2 || strstr(suite->pName, arguments[1]));
    CU_set_fail_on_inactive(CU_FALSE);
    CU_basic_run_tests();
    bool passed = CU_get_number_of_tests_run() > 0 && CU_get_number_of_failures() == 0;
    CU_cleanup_registry();
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
