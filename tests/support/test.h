/*
 * Check tests that register themselves. Each source file is a suite and each test a case, for CK_RUN_SUITE and
 * CK_RUN_CASE. Tests run side by side (TEST_JOBS at a time), each in a process and a scratch directory of its own.
 * However a test ends, every process that it started is killed and the directory is removed.
 *
 * The scratch directory is the working directory, $HOME and $TMPDIR; $ZJMS_HOME is its "home", no other ZJMS_ variable
 * but ZJMS_SHARED_MEMORY is set, and $PATH finds the tools and examples of this build.
 *
 * What a test prints is shown if it fails or TEST_VERBOSE is set. TEST_KEEP keeps the directories of failed tests,
 * TEST_FILES picks source files by a shell pattern, TEST_INDEX picks one run of a TEST_EACH, TEST_ROUNDS repeats
 * everything, and CK_FORK=no suits a debugger.
 */
#ifndef SUPPORT_TEST_H
#define SUPPORT_TEST_H

#include <check.h>

#include <zjms/error.h>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED true
#else
#define SANITIZED false
#endif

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

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

void test_expect(zjms_err_t got, zjms_err_t wanted, const char *call, const char *file, int line);
void test_expect_text(const char *text, const char *part, const char *file, int line);

#define assert_err(call, wanted) test_expect(call, wanted, #call, __FILE__, __LINE__)
#define assert_ok(call) test_expect(call, ZJMS_OK, #call, __FILE__, __LINE__)
#define assert_contains(text, part) test_expect_text(text, part, __FILE__, __LINE__)

/* End the test as skipped, because this machine cannot run it. */
void test_skip(const char *reason) __attribute__((noreturn));

/* Call this once the test's body has passed; the last one deferred goes first. */
void test_defer(void (*cleanup)(void *), void *object);
/* The same, before or after all that test_defer was given. */
void test_defer_first(void (*cleanup)(void *), void *object);
void test_defer_last(void (*cleanup)(void *), void *object);
void test_run_deferred(void);

/* The strings that these return last as long as the test. */
char *test_format(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Absolute paths, in the scratch directory, the source tree and the build tree. */
const char *test_path(const char *name);
const char *test_source_path(const char *name);
const char *test_build_path(const char *name);
/* A whole file, followed by a NUL; `size_p` may be NULL. */
char *test_read_file(const char *path, size_t *size_p);
void test_write_file(const char *path, const char *text);
void test_write_bytes(const char *path, const void *data, size_t size);

#endif
