#include "support/process.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/buffer.h"
#include "support/files.h"
#include "support/sandbox.h"

enum { STILL_RUNNING = -1 };

struct process {
    pid_t pid;
    int input_fd;
    int status;
    char *command;
    const char *output_path;
    const char *errors_path;
};

/* Last of all, so that what a test opened can still close while its dispatcher runs. */
static void destroy(void *object)
{
    process_t *self = object;
    if (process_is_running(self))
        process_kill(self);
    process_close_input(self);
    free(self->command);
    free(self);
}

/* The process gets a group of its own and default signal handling, as it would from a terminal. */
static int spawn(process_t *self, int input_fd)
{
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, input_fd, STDIN_FILENO);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, self->output_path, O_WRONLY | O_APPEND, 0);
    posix_spawn_file_actions_addopen(&files, STDERR_FILENO, self->errors_path, O_WRONLY | O_APPEND, 0);

    sigset_t all, none;
    sigfillset(&all);
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);

    char shell[] = "bash", set[] = "-o", pipefail[] = "pipefail", run[] = "-c";
    char *arguments[] = {shell, set, pipefail, run, self->command, NULL};
    int error = posix_spawnp(&self->pid, shell, &files, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return error;
}

__attribute__((format(printf, 1, 0))) static process_t *start(const char *format, va_list arguments)
{
    static atomic_int started;
    process_t *self = calloc(1, sizeof *self);
    int input[2];
    if (!self || vasprintf(&self->command, format, arguments) < 0 || pipe2(input, O_CLOEXEC) != 0)
        ck_abort_msg("cannot start a process: %s", strerror(errno));
    const char *stem = test_path(test_format(SANDBOX_CAPTURED "/%d-%04d", getpid(), started++));
    self->output_path = test_format("%s.out", stem);
    self->errors_path = test_format("%s.err", stem);
    self->input_fd = input[1];
    self->status = STILL_RUNNING;
    test_write_file(self->output_path, "");
    test_write_file(self->errors_path, "");
    int error = spawn(self, input[0]);
    close(input[0]);
    if (error != 0)
        ck_abort_msg("cannot start `%.500s`: %s", self->command, strerror(error));
    test_defer_last(destroy, self);
    return self;
}

process_t *process_start(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    process_t *self = start(format, arguments);
    va_end(arguments);
    return self;
}

process_t *process_run(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    process_t *self = start(format, arguments);
    va_end(arguments);
    process_wait(self);
    return self;
}

void process_write(process_t *self, const char *text)
{
    for (size_t left = strlen(text); left > 0;) {
        ssize_t written = write(self->input_fd, text, left);
        if (written < 0 && errno != EINTR)
            ck_abort_msg("cannot write to `%.500s`: %s", self->command, strerror(errno));
        if (written > 0) {
            text += written;
            left -= (size_t)written;
        }
    }
}

void process_close_input(process_t *self)
{
    if (self->input_fd >= 0)
        close(self->input_fd);
    self->input_fd = -1;
}

pid_t process_pid(const process_t *self)
{
    return self->pid;
}

bool process_is_running(process_t *self)
{
    int status;
    if (self->status == STILL_RUNNING && waitpid(self->pid, &status, WNOHANG) == self->pid)
        self->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    return self->status == STILL_RUNNING;
}

int process_wait(process_t *self)
{
    process_close_input(self);
    for (waiter_t waiter = waiter_start(); process_is_running(self);)
        if (!waiter_pause(&waiter))
            ck_abort_msg("`%.500s` did not end; it printed \"%.1000s\"", self->command, process_output(self));
    return self->status;
}

/* Once it has been collected its id may be another's. */
void process_signal(process_t *self, int signal_number)
{
    if (self->status == STILL_RUNNING)
        kill(-self->pid, signal_number);
}

void process_kill(process_t *self)
{
    process_signal(self, SIGKILL);
    process_wait(self);
}

void process_pause(process_t *self)
{
    process_signal(self, SIGSTOP);
    siginfo_t change = {0};
    while (waitid(P_PID, (id_t)self->pid, &change, WSTOPPED | WEXITED | WNOWAIT) != 0 && errno == EINTR)
        continue;
    ck_assert_msg(change.si_code == CLD_STOPPED, "`%.500s` ended before it could be paused", self->command);
}

void process_resume(process_t *self)
{
    process_signal(self, SIGCONT);
}

const char *process_output(const process_t *self)
{
    return test_read_file(self->output_path, NULL);
}

const char *process_errors(const process_t *self)
{
    return test_read_file(self->errors_path, NULL);
}

static bool file_holds(const char *path, const char *text)
{
    size_t size;
    char *content = files_read(path, &size);
    bool found = content && memmem(content, size, text, strlen(text));
    free(content);
    return found;
}

static void await_text(process_t *self, const char *path, const char *text)
{
    for (waiter_t waiter = waiter_start();;) {
        bool was_running = process_is_running(self);
        if (file_holds(path, text))
            return;
        if (!was_running || !waiter_pause(&waiter))
            ck_abort_msg("`%.500s` %s \"%.200s\"; it printed \"%.1000s\"", self->command,
                         was_running ? "never printed" : "ended without printing", text, test_read_file(path, NULL));
    }
}

void process_await_output(process_t *self, const char *text)
{
    await_text(self, self->output_path, text);
}

void process_await_errors(process_t *self, const char *text)
{
    await_text(self, self->errors_path, text);
}

long process_figure(pid_t pid, const char *name)
{
    const char *status = test_read_file(test_format("/proc/%d/status", pid), NULL);
    const char *label = test_format("\n%s:", name);
    assert_contains(status, label);
    return strtol(strstr(status, label) + strlen(label), NULL, 10);
}

process_t *process_expect_exit(process_t *self, int status, const char *file, int line)
{
    if (process_wait(self) != status)
        ck_abort_msg("%s:%d: `%.500s` ended with status %d, not %d: %.1000s", file, line, self->command, self->status,
                     status, process_errors(self));
    return self;
}

const char *quoted(const char *text)
{
    buffer_t word = {0};
    for (; *text; text++) {
        if (*text == '\'')
            buffer_printf(&word, "'\\''");
        else
            buffer_printf(&word, "%c", *text);
    }
    const char *result = test_format("'%s'", word.data ? word.data : "");
    buffer_free(&word);
    return result;
}
