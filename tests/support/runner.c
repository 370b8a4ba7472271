/*
 * The main function of every test program. Tests mostly wait, so several run at once:
 *
 *   runner ── keeper ── the test, forked by Check ── what it starts
 *
 * A keeper lives for one test. It outlasts a crash, a timeout or the runner's death, and then clears up.
 */
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "support/child.h"
#include "support/files.h"
#include "support/postgresql.h"
#include "support/sandbox.h"
#include "support/test.h"

enum { TIMEOUT_S = 120, JOBS_PER_CORE = 4, MAX_TESTS = 8192, MAX_CHILDREN = 256 };

/* A keeper's exit status. Any other, such as a sanitizer's, is a failure. */
typedef enum { VERDICT_PASSED = 0, VERDICT_FAILED = 1, VERDICT_SKIPPED = 77 } verdict_t;

typedef struct {
    const char *file;
    char suite[64];
    const TTest *test;
    int repeats;
} entry_t;

typedef struct {
    int running;
    int passed;
    int failed;
    int skipped;
} score_t;

static entry_t tests[MAX_TESTS];
static size_t test_count;
static const TTest *children[MAX_CHILDREN];
static size_t child_count;

void test_register(const char *file, const TTest *test, int repeats)
{
    if (test_count == MAX_TESTS)
        abort();
    const char *base = strrchr(file, '/') ? strrchr(file, '/') + 1 : file;
    entry_t *entry = &tests[test_count++];
    *entry = (entry_t){.file = file, .test = test, .repeats = repeats};
    snprintf(entry->suite, sizeof entry->suite, "%.*s", (int)strcspn(base, "."), base);
}

void child_register(const TTest *child)
{
    for (size_t i = 0; i < child_count; i++)
        if (strcmp(children[i]->name, child->name) == 0) {
            fprintf(stderr, "%s and %s both have a child named %s\n", children[i]->file, child->file, child->name);
            abort();
        }
    if (child_count == MAX_CHILDREN)
        abort();
    children[child_count++] = child;
}

static int number_from_environment(const char *name, int otherwise)
{
    const char *text = getenv(name);
    return text && *text ? (int)strtol(text, NULL, 10) : otherwise;
}

static SRunner *check_runner_new(const char *suite_name, const TTest *test, int index)
{
    TCase *tcase = tcase_create(test->name);
    tcase_set_timeout(tcase, TIMEOUT_S);
    tcase_add_checked_fixture(tcase, NULL, test_run_deferred);
    tcase_add_loop_test(tcase, test, index, index + 1);
    Suite *suite = suite_create(suite_name);
    suite_add_tcase(suite, tcase);
    return srunner_create(suite);
}

/* Frees the runner. */
static bool run_and_explain(SRunner *runner, FILE *out)
{
    srunner_run_all(runner, CK_SILENT);
    bool passed = srunner_ntests_run(runner) == 1 && srunner_ntests_failed(runner) == 0;
    if (srunner_ntests_failed(runner) > 0) {
        TestResult **failures = srunner_failures(runner);
        fprintf(out, "  %s:%d: %s\n", tr_lfile(*failures), tr_lno(*failures), tr_msg(*failures));
        free(failures);
    }
    srunner_free(runner);
    return passed;
}

/* Returns the runner's own output. */
static int capture_output(void)
{
    int report_fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    const char *forking = getenv("CK_FORK");
    if (forking && strcmp(forking, "no") == 0)
        return report_fd;
    int input = open("/dev/null", O_RDONLY | O_CLOEXEC);
    int output = open(SANDBOX_CAPTURED "/test.err", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (dup2(input, STDIN_FILENO) < 0 || dup2(output, STDOUT_FILENO) < 0 || dup2(output, STDERR_FILENO) < 0)
        abort();
    close(input);
    close(output);
    return report_fd;
}

/* Check passes SIGINT and SIGTERM on to the test, then to the handler that it found. */
static void outlive_signal(int signal_number)
{
    (void)signal_number;
}

/* The report is written in one piece, so that those of other keepers do not cut into it. */
static verdict_t keep(const entry_t *entry, int index)
{
    signal(SIGINT, outlive_signal);
    signal(SIGTERM, outlive_signal);
    if (!sandbox_enter()) {
        perror("cannot make a scratch directory");
        return VERDICT_FAILED;
    }
    int report_fd = capture_output();
    static char details[1 << 17];
    FILE *out = fmemopen(details, sizeof details - 1, "w");
    int64_t start_ms = clock_boot_ms();
    bool passed = run_and_explain(check_runner_new(entry->suite, entry->test, index), out);
    sandbox_end_processes();
    passed = passed && !sandbox_has_sanitizer_report();

    bool verbose = getenv("TEST_VERBOSE");
    char *skip_reason = passed ? files_read(SANDBOX_SKIPPED, NULL) : NULL;
    verdict_t verdict = !passed ? VERDICT_FAILED : skip_reason ? VERDICT_SKIPPED : VERDICT_PASSED;
    if (skip_reason)
        fprintf(out, "  %s\n", skip_reason);
    free(skip_reason);
    if (!passed || verbose)
        sandbox_print_errors(out);
    if (!passed && getenv("TEST_KEEP"))
        fprintf(out, "  kept %s\n", sandbox_directory());
    else
        sandbox_remove();
    fclose(out);

    static char report[sizeof details + 512];
    const char *word = verdict == VERDICT_PASSED ? "ok" : verdict == VERDICT_SKIPPED ? "skipped:" : "FAIL";
    snprintf(report, sizeof report, "%s %.64s:%.200s:%d (%d ms)\n%s", word, entry->suite, entry->test->name, index,
             (int)(clock_boot_ms() - start_ms), details);
    if ((verdict != VERDICT_PASSED || verbose) && write(report_fd, report, strlen(report)) < 0)
        return VERDICT_FAILED;
    return verdict;
}

static void collect_keeper(score_t *score)
{
    int status;
    while (wait(&status) < 0)
        if (errno != EINTR)
            abort();
    score->running--;
    if (WIFEXITED(status) && WEXITSTATUS(status) == VERDICT_PASSED)
        score->passed++;
    else if (WIFEXITED(status) && WEXITSTATUS(status) == VERDICT_SKIPPED)
        score->skipped++;
    else
        score->failed++;
}

/* Its own process group keeps Check's signals from the runner and from make. */
static void start_keeper(score_t *score, const entry_t *entry, int index)
{
    pid_t pid = fork();
    if (pid == 0) {
        setpgid(0, 0);
        signal(SIGTTOU, SIG_IGN);
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        _exit((int)keep(entry, index));
    }
    if (pid < 0) {
        perror("fork");
        score->failed++;
    } else {
        score->running++;
    }
}

static bool is_chosen(const char *variable, const char *name)
{
    const char *chosen = getenv(variable);
    return !chosen || strcmp(chosen, name) == 0;
}

static bool is_in_chosen_file(const entry_t *entry)
{
    const char *pattern = getenv("TEST_FILES");
    return !pattern || fnmatch(pattern, entry->file, FNM_EXTMATCH) == 0;
}

static void run_round(score_t *score, int jobs)
{
    for (const entry_t *entry = tests; entry < tests + test_count; entry++) {
        if (!is_in_chosen_file(entry) || !is_chosen("CK_RUN_SUITE", entry->suite) ||
            !is_chosen("CK_RUN_CASE", entry->test->name))
            continue;
        if (test_store_excludes(entry->suite, entry->test->name)) {
            score->skipped += entry->repeats;
            continue;
        }
        for (int index = 0; index < entry->repeats; index++) {
            if (number_from_environment("TEST_INDEX", index) != index)
                continue;
            if (score->running > 0 && score->running >= jobs)
                collect_keeper(score);
            start_keeper(score, entry, index);
        }
    }
}

static int core_count(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

static int run_child(const char *name)
{
    unsetenv("CK_RUN_SUITE");
    unsetenv("CK_RUN_CASE");
    for (size_t i = 0; i < child_count; i++)
        if (strcmp(children[i]->name, name) == 0) {
            SRunner *runner = check_runner_new("child", children[i], 0);
            srunner_set_fork_status(runner, CK_NOFORK);
            return run_and_explain(runner, stderr) ? EXIT_SUCCESS : EXIT_FAILURE;
        }
    fprintf(stderr, "no child is named %s\n", name);
    return EXIT_FAILURE;
}

static int list_suites(void)
{
    for (size_t i = 0; i < test_count; i++)
        if (i == 0 || strcmp(tests[i].suite, tests[i - 1].suite) != 0)
            puts(tests[i].suite);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (argc == 3 && strcmp(argv[1], "--child") == 0)
        return run_child(argv[2]);
    if (argc == 2 && strcmp(argv[1], "--list") == 0)
        return list_suites();
    test_store_prepare(argv);
    score_t score = {0};
    int jobs = number_from_environment("TEST_JOBS", JOBS_PER_CORE * core_count());
    for (int rounds = number_from_environment("TEST_ROUNDS", 1); rounds > 0; rounds--)
        run_round(&score, jobs);
    while (score.running > 0)
        collect_keeper(&score);
    printf("%s: %d passed, %d failed, %d skipped\n", program_invocation_short_name, score.passed, score.failed,
           score.skipped);
    return score.failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
