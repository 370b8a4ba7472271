#include "recv/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/numbers.h"
#include "common/interrupt.h"
#include "recv/guard.h"
#include "recv/terminal.h"

enum { READ_SIZE = 64 * 1024 };

static int wake_fd = -1;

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
static _Noreturn void become_command(const invocation_t *self, guarded_t *guarded, int input_fd, int output_fd,
                                     char **environment, const sigset_t *mask)
{
    setpgid(0, 0);
    guarded->command = getpid();
    /* Ignoring a signal discards one that was sent to the worker's group a moment ago. */
    static const int handled[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    for (size_t i = 0; i < COUNT_OF(handled); i++)
        if (signal(handled[i], SIG_IGN) != SIG_IGN || handled[i] == SIGPIPE)
            signal(handled[i], SIG_DFL);
    sigprocmask(SIG_SETMASK, mask, NULL);

    const char *arguments[] = {"sh", "-c", "--", self->command, "sh", self->operand, NULL};
    if (dup2(input_fd, STDIN_FILENO) >= 0 && (output_fd < 0 || dup2(output_fd, STDOUT_FILENO) >= 0))
        execve("/bin/sh", (char **)arguments, environment);
    guarded->start_errno = errno;
    _exit(EXIT_FAILURE);
}

static zjms_err_t spawn(const invocation_t *self, guarded_t *guarded, int input_fd, int output_fd, pid_t *pid)
{
    buffer_t environment = {0};
    list_environment(self->variables, &environment);
    zjms_err_t err = environment.failed ? error_no_memory() : ZJMS_OK;

    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    guarded->start_errno = 0;
    if (err == ZJMS_OK && (*pid = fork()) < 0)
        err = error_from_errno(errno, "cannot run /bin/sh");
    if (err == ZJMS_OK && *pid == 0)
        become_command(self, guarded, input_fd, output_fd, (char **)environment.data, &before);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    buffer_free(&environment);
    return err;
}

static void close_if_open(int fd)
{
    if (fd >= 0)
        close(fd);
}

int process_wake_fd(void)
{
    return wake_fd;
}

void process_wake(void)
{
    const uint64_t one = 1;
    ssize_t written = write(wake_fd, &one, sizeof one);
    (void)written;
}

void process_clear_wake(void)
{
    eventfd_t count;
    eventfd_read(wake_fd, &count);
}

static void on_child(int number __attribute__((unused)))
{
    int saved_errno = errno;
    process_wake();
    errno = saved_errno;
}

zjms_err_t process_prepare(void)
{
    zjms_err_t err = guard_start();
    if (err != ZJMS_OK)
        return err;
    interrupt_before_dying(guard_stop);
    wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wake_fd < 0)
        return error_from_errno(errno, "cannot prepare to run commands");
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = on_child, .sa_flags = SA_RESTART}, NULL);
    /* Whatever started the worker may have left it blocked. */
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    pthread_sigmask(SIG_UNBLOCK, &child, NULL);
    return ZJMS_OK;
}

zjms_err_t process_start(process_t *self, size_t index, const invocation_t *invocation)
{
    int input_fd;
    int output_pipe[2] = {-1, -1};
    *self = (process_t){.index = index};
    zjms_err_t err = open_input(invocation->input, &input_fd);
    if (err == ZJMS_OK && invocation->pipes_output &&
        (pipe2(output_pipe, O_CLOEXEC) != 0 || fcntl(output_pipe[0], F_SETFL, O_NONBLOCK) != 0))
        err = error_from_errno(errno, "cannot make a pipe for the command's output");
    if (err == ZJMS_OK)
        err = spawn(invocation, guard_shared(index), input_fd, output_pipe[1], &self->pid);
    close_if_open(input_fd);
    close_if_open(output_pipe[1]);
    self->output_fd = output_pipe[0];
    if (err != ZJMS_OK)
        process_close_output(self);
    return err;
}

void process_close_output(process_t *self)
{
    close_if_open(self->output_fd);
    self->output_fd = -1;
}

zjms_err_t process_read(process_t *self, buffer_t *output)
{
    if (self->output_fd < 0)
        return ZJMS_OK;
    zjms_err_t err = buffer_reserve(output, READ_SIZE) ? ZJMS_OK : error_no_memory();
    ssize_t size = err == ZJMS_OK ? read(self->output_fd, output->data + output->size, READ_SIZE) : 0;
    if (size < 0 && errno != EAGAIN && errno != EINTR)
        err = error_from_errno(errno, "cannot read the command's output");
    if (size > 0)
        output->size += (size_t)size;
    else if (size == 0 || err != ZJMS_OK)
        process_close_output(self);
    return err;
}

bool process_is_last_output(const process_t *self)
{
    return poll(&(struct pollfd){.fd = self->output_fd}, 1, 0) > 0;
}

static void serve_terminal(process_t *self)
{
    siginfo_t stop = {0};
    int cause = waitid(P_PID, (id_t)self->pid, &stop, WSTOPPED | WNOHANG) == 0 && stop.si_pid != 0 ? stop.si_status : 0;
    self->wants_terminal |= cause == SIGTTIN || cause == SIGTTOU;
    /* After Ctrl-Z no shell would take the terminal from the stopped command. */
    if (self->wants_terminal ? terminal_lend(self->pid) : cause == SIGTSTP && terminal_is_lent_to(self->pid)) {
        self->wants_terminal = false;
        kill(-self->pid, SIGCONT);
    }
}

/* It is not reaped, so that its id stays its own for process_kill and the guard. */
static bool has_exited(const process_t *self, int options)
{
    siginfo_t end = {0};
    int result;
    while ((result = waitid(P_PID, (id_t)self->pid, &end, WEXITED | WNOWAIT | options)) < 0 && errno == EINTR)
        continue;
    return result < 0 || end.si_pid != 0;
}

bool process_has_ended(process_t *self)
{
    serve_terminal(self);
    return self->output_fd < 0 && has_exited(self, WNOHANG);
}

void process_kill(process_t *self)
{
    guard_kill_tree(self->pid);
    process_close_output(self);
}

zjms_err_t process_reap(process_t *self, int *wait_status)
{
    guarded_t *guarded = guard_shared(self->index);
    has_exited(self, 0);
    guarded->command = 0;
    if (waitpid(self->pid, wait_status, 0) < 0)
        return error_from_errno(errno, "cannot wait for the command");
    if (terminal_is_lent_to(self->pid)) {
        terminal_take_back();
        process_wake(); /* another command may be waiting for it */
        if (WIFSIGNALED(*wait_status) && WTERMSIG(*wait_status) == SIGINT)
            interrupt_request(SIGINT);
    }

    int cause = guarded->start_errno;
    if (cause == E2BIG)
        return error_set(ZJMS_ETOOLARGE, "its properties are too many for an environment");
    return cause == 0 ? ZJMS_OK : error_from_errno(cause, "cannot run /bin/sh");
}
