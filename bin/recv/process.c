#include "recv/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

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

static zjms_err_t spawn(const process_t *self, int input_fd, int output_fd, pid_t *pid)
{
    buffer_t environment = {0};
    list_environment(self->variables, &environment);

    /* We ignore SIGPIPE, and the command's own pipelines must not inherit that. */
    sigset_t defaults;
    sigemptyset(&defaults);
    sigaddset(&defaults, SIGPIPE);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &defaults);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int cause = environment.failed ? ENOMEM : posix_spawn_file_actions_adddup2(&actions, input_fd, STDIN_FILENO);
    if (cause == 0 && output_fd >= 0)
        cause = posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);

    const char *arguments[] = {"sh", "-c", "--", self->command, NULL};
    if (cause == 0)
        cause = posix_spawn(pid, "/bin/sh", &actions, &attributes, (char **)arguments, (char **)environment.data);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    buffer_free(&environment);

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

zjms_err_t process_run(const process_t *self, int *wait_status)
{
    /* If our parent left SIGCHLD ignored, there would be no status to wait for. */
    signal(SIGCHLD, SIG_DFL);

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
    while (is_running && waitpid(pid, wait_status, 0) < 0)
        if (errno != EINTR)
            return error_from_errno(errno, "cannot wait for the command");
    return err;
}
