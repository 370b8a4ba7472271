#include "support/test.h"

#include <stdlib.h>
#include <string.h>

enum { TIMEOUT_S = 60 };

static SRunner *runner;

static Suite *suite_for(const char *file)
{
    static const char *last_file;
    static Suite *suite;
    static char names[256][64];
    static size_t name_count;
    if (last_file && strcmp(file, last_file) == 0)
        return suite;
    const char *base = strrchr(file, '/') ? strrchr(file, '/') + 1 : file;
    if (name_count == sizeof names / sizeof *names || strlen(base) >= sizeof *names)
        abort();
    char *name = memcpy(names[name_count++], base, strcspn(base, "."));
    last_file = file;
    suite = suite_create(name);
    if (!runner)
        runner = srunner_create(NULL);
    srunner_add_suite(runner, suite);
    return suite;
}

void test_register(const char *file, const TTest *test, int repeats)
{
    TCase *tcase = tcase_create(test->name);
    tcase_set_timeout(tcase, TIMEOUT_S);
    tcase_add_loop_test(tcase, test, 0, repeats);
    suite_add_tcase(suite_for(file), tcase);
}

void test_expect(zjms_err_t got, zjms_err_t wanted, const char *call, const char *file, int line)
{
    if (got != wanted)
        ck_abort_msg("%s:%d: %s gave \"%s\", not \"%s\": %s", file, line, call, zjms_strerror(got),
                     zjms_strerror(wanted), zjms_error_detail());
}

int main(void)
{
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
