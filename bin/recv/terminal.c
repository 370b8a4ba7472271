#include "recv/terminal.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

static pid_t borrower;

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
bool terminal_lend(pid_t command)
{
    if (borrower == 0 && give_to(command))
        borrower = command;
    return borrower == command;
}

bool terminal_is_lent_to(pid_t command)
{
    return borrower == command;
}

void terminal_take_back(void)
{
    borrower = 0;
    sigset_t stop;
    sigset_t before;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTTOU);
    pthread_sigmask(SIG_BLOCK, &stop, &before);
    give_to(getpgrp());
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}
