#include "dispatcher/os/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* A hang-up takes the controlling terminal from every process of its session. */
static bool has_terminal(void)
{
    int fd = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return errno == EMFILE || errno == ENFILE;
    close(fd);
    return true;
}

zjms_err_t signals_claim(signals_t *self)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* Under nohup SIGHUP is ignored, but Linux still queues it once it is blocked. */
    struct sigaction hangup;
    self->stops_with_terminal = sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN && has_terminal();
    sigset_t taken;
    sigemptyset(&taken);
    sigaddset(&taken, SIGTERM);
    sigaddset(&taken, SIGINT);
    sigaddset(&taken, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &taken, NULL);
    self->fd = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
    return self->fd >= 0 ? ZJMS_OK : error_from_errno(errno, "cannot set up the event loop");
}

signalled_t signals_take(const signals_t *self, unsigned *number_p)
{
    struct signalfd_siginfo signal;
    if (read(self->fd, &signal, sizeof signal) != sizeof signal)
        return SIGNALLED_NOTHING;
    *number_p = signal.ssi_signo;
    if (signal.ssi_signo != SIGHUP)
        return SIGNALLED_STOP;
    bool has_hung_up = self->stops_with_terminal && (signal.ssi_code == SI_KERNEL || !has_terminal());
    return has_hung_up ? SIGNALLED_STOP : SIGNALLED_RELOAD;
}
