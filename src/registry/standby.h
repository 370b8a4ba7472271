/*
 * What a home shows while its dispatcher is a standby. It has no dispatcher.sock then, so programs wait as they do for
 * a dispatcher that is starting. Whoever connects to standby.sock reads the rows of `status`, until the socket closes.
 */
#ifndef REGISTRY_STANDBY_H
#define REGISTRY_STANDBY_H

#include "base/clock.h"
#include "registry/home.h"

#define HOME_STANDBY_SOCKET "standby.sock"

/*
 * Gives a socket that does not block, and tells publishers that this home does not know the stored subscriptions. They
 * know them again once an active dispatcher has rewritten the registry.
 */
zjms_err_t standby_listen(const home_t *home, int *fd_p);
void standby_close(const home_t *home, int fd);

/* The entry of the home's generations that says when its dispatcher's lease runs out. It is 0 with no lease. */
enum { HOME_LEASE_DEADLINE = HOME_GENERATIONS - 3 };

/*
 * Whether another machine may be delivering what this home's consumers have prefetched. If so, the dispatcher's term is
 * over, even if it is frozen and cannot say so, and the consumers' links will end.
 */
static inline bool home_lease_has_ended(const home_t *home)
{
    const _Atomic uint64_t *deadline_ms = &home->generations[HOME_LEASE_DEADLINE];
    if (atomic_load_explicit(deadline_ms, memory_order_relaxed) == 0)
        return false;
    /* In this order a renewal that is missed here comes too late for the dispatcher too. */
    uint64_t now_ms = (uint64_t)clock_boot_ms();
    return now_ms >= atomic_load(deadline_ms);
}

bool home_has_standby(const home_t *home);
/* Sets the error detail, and returns ZJMS_ENODISPATCHER. */
zjms_err_t standby_explain(const home_t *home);
/* Append the standby's rows. ZJMS_ENODISPATCHER if there is none, or it does not answer. */
zjms_err_t standby_ask_status(const home_t *home, buffer_t *rows);

#endif
