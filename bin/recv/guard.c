#include "recv/guard.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static guarded_t *shared;
static pid_t guard_pid;
static atomic_int worker_fd = -1; /* the guard acts when this is closed */

/* Gives 0 for a process that has gone. */
static pid_t parent_of(pid_t pid)
{
    char text[256] = "";
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/stat", (int)pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    /* The line is "PID (NAME) STATE PARENT ...", and NAME may hold anything. */
    const char *name_end = read(fd, text, sizeof text - 1) > 0 ? strrchr(text, ')') : NULL;
    close(fd);
    return name_end && strlen(name_end) > 4 ? (pid_t)strtol(name_end + 4, NULL, 10) : 0;
}

/* A signal to the process group would miss programs that make their own, as timeout(1) does. */
void guard_kill_tree(pid_t root) // NOLINT(misc-no-recursion)
{
    kill(root, SIGSTOP);
    DIR *processes = opendir("/proc");
    for (const struct dirent *entry; processes && (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && parent_of(pid) == root)
            guard_kill_tree(pid);
    }
    if (processes)
        closedir(processes);
    kill(-root, SIGKILL);
    kill(root, SIGKILL);
}

static _Noreturn void run_guard(int fd)
{
    /* A signal sent to the worker's process group or to its name must not kill the guard. */
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_NAME, "zjms-guard");
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        close(stream);
    char nothing;
    while (read(fd, &nothing, 1) < 0 && errno == EINTR)
        continue;
    for (size_t i = 0; i < MOST_JOBS; i++) {
        pid_t command = shared[i].command;
        if (command > 0)
            guard_kill_tree(command);
    }
    _exit(0);
}

zjms_err_t guard_start(void)
{
    int ends[2];
    shared = mmap(NULL, MOST_JOBS * sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED || pipe2(ends, O_CLOEXEC) != 0)
        return error_from_errno(errno, "cannot prepare to run commands");
    guard_pid = fork();
    if (guard_pid == 0) {
        close(ends[1]);
        run_guard(ends[0]);
    }
    int cause = errno;
    close(ends[0]);
    if (guard_pid < 0) {
        close(ends[1]);
        return error_from_errno(cause, "cannot prepare to run commands");
    }
    setpgid(guard_pid, guard_pid);
    worker_fd = ends[1];
    return ZJMS_OK;
}

guarded_t *guard_shared(size_t index)
{
    return &shared[index];
}

void guard_stop(void)
{
    int fd = atomic_exchange(&worker_fd, -1);
    if (fd < 0)
        return;
    close(fd);
    while (waitpid(guard_pid, NULL, 0) < 0 && errno == EINTR)
        continue;
}
