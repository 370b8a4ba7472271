#include "recv/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/numbers.h"
#include "common/interrupt.h"
#include "recv/guard.h"
#include "recv/terminal.h"

enum { READ_SIZE = 64 * 1024 };

/* A file and not a pipe, so that a command may read as little as it likes and never sees a body cut short. */
static zjms_err_t open_input(slice_t input, int *fd)
{
    *fd = memfd_create("zjms-message", MFD_CLOEXEC);
    if (*fd < 0)
        return error_from_errno(errno, "cannot make the command's input");
    for (size_t done = 0; done < input.size;) {
        ssize_t written = pwrite(*fd, input.data + done, input.size - done, (off_t)done);
        if (written < 0 && errno != EINTR)
            return error_from_errno(errno, "cannot write the command's input");
        done += written > 0 ? (size_t)written : 0;
    }
    return ZJMS_OK;
}

static void list_environment(slice_t variables, buffer_t *pointers)
{
    for (char **inherited = environ; *inherited; inherited++) {
        slice_t entry = slice_of(*inherited);
        if (!slice_starts_with(entry, PROCESS_HEADER_PREFIX) && !slice_starts_with(entry, PROCESS_PROPERTY_PREFIX))
            buffer_append(pointers, (const void *)inherited, sizeof *inherited);
    }
    for (const char *entry = variables.data; entry < variables.data + variables.size; entry += strlen(entry) + 1)
        buffer_append(pointers, (const void *)&entry, sizeof entry);
    buffer_append(pointers, (const void *)&(char *){NULL}, sizeof(char *));
}

/* This runs between fork and exec, with all signals blocked. posix_spawn could not tell the guard in time. */
static _Noreturn void become_command(const process_t *self, int input_fd, int output_fd, char **environment,
                                     const sigset_t *mask)
{
    setpgid(0, 0);
    guard_shared()->command = getpid();
    /* Ignoring a signal discards one that was sent to the worker's group a moment ago. */
    static const int handled[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    for (size_t i = 0; i < COUNT_OF(handled); i++)
        if (signal(handled[i], SIG_IGN) != SIG_IGN || handled[i] == SIGPIPE)
            signal(handled[i], SIG_DFL);
    sigprocmask(SIG_SETMASK, mask, NULL);

    const char *arguments[] = {"sh", "-c", "--", self->command, "sh", self->operand, NULL};
    if (dup2(input_fd, STDIN_FILENO) >= 0 && (output_fd < 0 || dup2(output_fd, STDOUT_FILENO) >= 0))
        execve("/bin/sh", (char **)arguments, environment);
    guard_shared()->start_errno = errno;
    _exit(EXIT_FAILURE);
}

static zjms_err_t spawn(const process_t *self, int input_fd, int output_fd, pid_t *pid)
{
    buffer_t environment = {0};
    list_environment(self->variables, &environment);
    zjms_err_t err = environment.failed ? error_no_memory() : ZJMS_OK;

    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    guard_shared()->start_errno = 0;
    if (err == ZJMS_OK && (*pid = fork()) < 0)
        err = error_from_errno(errno, "cannot run /bin/sh");
    if (err == ZJMS_OK && *pid == 0)
        become_command(self, input_fd, output_fd, (char **)environment.data, &before);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    buffer_free(&environment);
    return err;
}

static zjms_err_t await_end(pid_t pid, int *wait_status)
{
    /* The guard forgets the command before it is reaped, since its id may then be given to another process. */
    siginfo_t end;
    while (waitid(P_PID, (id_t)pid, &end, WEXITED | WNOWAIT) < 0 && errno == EINTR)
        continue;
    guard_shared()->command = 0;
    if (waitpid(pid, wait_status, 0) < 0)
        return error_from_errno(errno, "cannot wait for the command");
    if (terminal_take_back() && WIFSIGNALED(*wait_status) && WTERMSIG(*wait_status) == SIGINT)
        interrupt_request(SIGINT);

    int cause = guard_shared()->start_errno;
    if (cause == E2BIG)
        return error_set(ZJMS_ETOOLARGE, "its properties are too many for an environment");
    return cause == 0 ? ZJMS_OK : error_from_errno(cause, "cannot run /bin/sh");
}

static zjms_err_t collect_output(const process_t *self, int fd)
{
    while (self->output->size <= self->max_output_size) {
        if (!buffer_reserve(self->output, READ_SIZE))
            return error_no_memory();
        ssize_t size = read(fd, self->output->data + self->output->size, READ_SIZE);
        if (size == 0)
            return ZJMS_OK;
        if (size > 0)
            self->output->size += (size_t)size;
        else if (errno != EINTR)
            return error_from_errno(errno, "cannot read the command's output");
    }
    return error_set(ZJMS_ETOOLARGE, "the command's output is larger than max_message_size");
}

static void close_if_open(int fd)
{
    if (fd >= 0)
        close(fd);
}

zjms_err_t process_prepare(void)
{
    zjms_err_t err = guard_start();
    if (err == ZJMS_OK) {
        terminal_lend_on_demand();
        interrupt_before_dying(guard_stop);
    }
    return err;
}

zjms_err_t process_run(const process_t *self, int *wait_status)
{
    int input_fd;
    int output_pipe[2] = {-1, -1};
    pid_t pid = 0;
    zjms_err_t err = open_input(self->input, &input_fd);
    if (err == ZJMS_OK && self->output && pipe2(output_pipe, O_CLOEXEC) != 0)
        err = error_from_errno(errno, "cannot make a pipe for the command's output");
    if (err == ZJMS_OK)
        err = spawn(self, input_fd, output_pipe[1], &pid);
    bool is_running = err == ZJMS_OK;
    close_if_open(input_fd);
    close_if_open(output_pipe[1]);

    if (is_running && self->output)
        err = collect_output(self, output_pipe[0]);
    close_if_open(output_pipe[0]);
    zjms_err_t ended = is_running ? await_end(pid, wait_status) : ZJMS_OK;
    return ended != ZJMS_OK ? ended : err;
}
