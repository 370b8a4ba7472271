/* The signals that stop the dispatcher or reload its settings, read from a descriptor. */
#ifndef DISPATCHER_OS_SIGNALS_H
#define DISPATCHER_OS_SIGNALS_H

#include "base/error.h"

typedef struct {
    int fd;
    bool stops_with_terminal;
} signals_t;

typedef enum { SIGNALLED_NOTHING, SIGNALLED_STOP, SIGNALLED_RELOAD } signalled_t;

/* Blocks the signals, so call it before any thread starts. The caller closes `fd`. */
zjms_err_t signals_claim(signals_t *self);
/* Take one waiting signal. SIGHUP asks for a reload, unless it means that the dispatcher's terminal has hung up. */
signalled_t signals_take(const signals_t *self, unsigned *number_p);

#endif
