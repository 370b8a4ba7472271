#include "recv/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "recv/guard.h"

static atomic_bool is_lent;

static bool give_to(pid_t group)
{
    int fd = open("/dev/tty", O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool is_given = tcsetpgrp(fd, group) == 0;
    close(fd);
    return is_given;
}

/* A worker that is itself in the background stops in tcsetpgrp until it is brought forward, as its command would. */
static void on_child(int number __attribute__((unused)), siginfo_t *child, void *context __attribute__((unused)))
{
    if (child->si_code != CLD_STOPPED || child->si_pid != guard_shared()->command)
        return;
    int saved_errno = errno;
    if (!is_lent && (child->si_status == SIGTTIN || child->si_status == SIGTTOU))
        is_lent = give_to(child->si_pid);
    /* After Ctrl-Z no shell would take the terminal from the stopped command. */
    if (is_lent && child->si_status != SIGSTOP)
        kill(-child->si_pid, SIGCONT);
    errno = saved_errno;
}

void terminal_lend_on_demand(void)
{
    sigaction(SIGCHLD, &(struct sigaction){.sa_sigaction = on_child, .sa_flags = SA_SIGINFO | SA_RESTART}, NULL);
}

bool terminal_take_back(void)
{
    if (!atomic_exchange(&is_lent, false))
        return false;
    sigset_t stop;
    sigset_t before;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTTOU);
    pthread_sigmask(SIG_BLOCK, &stop, &before);
    give_to(getpgrp());
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return true;
}
