/* Check tests that register themselves. Each source file is a suite and each test a case, for CK_RUN_SUITE and
 * CK_RUN_CASE. */
#ifndef SUPPORT_TEST_H
#define SUPPORT_TEST_H

#include <check.h>

#include <zjms/error.h>

void test_register(const char *file, const TTest *test, int repeats);

/* A test that runs `repeats` times, with `_i` counting from 0. Its body follows. */
#define TEST_EACH(name, repeats)                                   \
    static void name##_body(int _i __attribute__((unused)));       \
    START_TEST(name)                                               \
    {                                                              \
        name##_body(_i);                                           \
    }                                                              \
    END_TEST                                                       \
    __attribute__((constructor)) static void name##_register(void) \
    {                                                              \
        test_register(__FILE__, name, (int)(repeats));             \
    }                                                              \
    static void name##_body(int _i __attribute__((unused)))

#define TEST(name) TEST_EACH(name, 1)

void test_expect(zjms_err_t got, zjms_err_t wanted, const char *call, const char *file, int line);

#define assert_err(call, wanted) test_expect(call, wanted, #call, __FILE__, __LINE__)
#define assert_ok(call) test_expect(call, ZJMS_OK, #call, __FILE__, __LINE__)

#endif
