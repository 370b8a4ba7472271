#include "support/sandbox.h"

#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/files.h"

enum { SHOWN_BYTES = 6000, SHOWN_FILES = 12 };

static void forget_user_settings(void)
{
    for (size_t i = 0; environ[i];) {
        char name[256];
        bool is_setting = strncmp(environ[i], "ZJMS_", 5) == 0 && sscanf(environ[i], "%255[^=]", name) == 1;
        const char *before = environ[i];
        if (is_setting && strcmp(name, "ZJMS_SHARED_MEMORY") != 0)
            unsetenv(name);
        if (environ[i] == before)
            i++;
    }
    unsetenv("XDG_STATE_HOME");
    unsetenv("NOTIFY_SOCKET");
    unsetenv("BASH_ENV");
}

__attribute__((format(printf, 2, 3))) static bool set_variable(const char *name, const char *format, ...)
{
    char *value;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&value, format, arguments);
    va_end(arguments);
    if (size < 0)
        return false;
    bool done = setenv(name, value, 1) == 0;
    free(value);
    return done;
}

bool sandbox_enter(void)
{
    const char *parent = getenv("TMPDIR");
    const char *path = getenv("PATH");
    char directory[PATH_MAX];
    snprintf(directory, sizeof directory, "%s/zjms-test-XXXXXX", parent && *parent == '/' ? parent : "/tmp");
    forget_user_settings();
    return prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 && mkdtemp(directory) && setenv("TEST_SCRATCH", directory, 1) == 0 &&
           chdir(directory) == 0 && mkdir(SANDBOX_CAPTURED, 0700) == 0 && setenv("HOME", directory, 1) == 0 &&
           setenv("TMPDIR", directory, 1) == 0 && set_variable("ZJMS_HOME", "%s/home", directory) &&
           set_variable("PATH", "%s/bin:%s/examples:%s", build_tree, build_tree, path ? path : "/usr/bin:/bin");
}

const char *sandbox_directory(void)
{
    return getenv("TEST_SCRATCH");
}

static pid_t parent_of(pid_t pid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    char *status = files_read(path, NULL);
    const char *after_name = status ? strrchr(status, ')') : NULL;
    pid_t parent = after_name ? (pid_t)strtol(after_name + strlen(") S "), NULL, 10) : 0;
    free(status);
    return parent;
}

static void kill_children(void)
{
    DIR *processes = opendir("/proc");
    if (!processes)
        return;
    for (const struct dirent *entry; (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && parent_of(pid) == getpid())
            kill(pid, SIGKILL);
    }
    closedir(processes);
}

/* The children of each child that dies become ours, so this goes on until there are none. */
void sandbox_end_processes(void)
{
    for (;;) {
        pid_t ended = waitpid(-1, NULL, WNOHANG);
        if (ended < 0 && errno == ECHILD)
            return;
        if (ended == 0) {
            kill_children();
            waitpid(-1, NULL, 0);
        }
    }
}

static const char *find_sanitizer_report(const char *text)
{
    static const char *const marks[] = {"ERROR: AddressSanitizer", "ERROR: LeakSanitizer", "WARNING: ThreadSanitizer",
                                        ": runtime error: "};
    for (size_t i = 0; i < sizeof marks / sizeof *marks; i++) {
        const char *found = strstr(text, marks[i]);
        if (found)
            return found;
    }
    return NULL;
}

static void print_error_file(FILE *out, const char *path, const char *text, size_t size)
{
    const char *start = size > SHOWN_BYTES ? text + size - SHOWN_BYTES : text;
    const char *report = find_sanitizer_report(text);
    if (report && report < start)
        start = report;
    fprintf(out, "  --- %s\n%.*s\n", strrchr(path, '/') + 1, SHOWN_BYTES, start);
}

/* Returns whether there was a sanitizer's report. With an `out`, prints those reports and the latest other files. */
static bool review_errors(FILE *out)
{
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s/" SANDBOX_CAPTURED "/*.err", sandbox_directory());
    glob_t found;
    if (glob(pattern, 0, NULL, &found) != 0)
        return false;
    bool any_report = false;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        size_t size = 0;
        char *text = files_read(found.gl_pathv[i], &size);
        bool has_report = text && find_sanitizer_report(text);
        if (out && size > 0 && (has_report || i + SHOWN_FILES >= found.gl_pathc))
            print_error_file(out, found.gl_pathv[i], text, size);
        any_report |= has_report;
        free(text);
    }
    globfree(&found);
    return any_report;
}

bool sandbox_has_sanitizer_report(void)
{
    return review_errors(NULL);
}

void sandbox_print_errors(FILE *out)
{
    review_errors(out);
}

void sandbox_remove(void)
{
    files_remove_tree(sandbox_directory());
}
