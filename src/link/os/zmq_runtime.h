/* The library's own ZeroMQ context. A process has one, from its first connection to its last. These need no mutex. */
#ifndef LINK_OS_ZMQ_RUNTIME_H
#define LINK_OS_ZMQ_RUNTIME_H

#include "base/error.h"

zjms_err_t zmq_runtime_acquire(void **zmq_context_p);
/* All the caller's sockets must be closed. Never call it in a forked child for a context of the parent's. */
void zmq_runtime_release(void);
/* Start the ZAP handler, which lasts as long as the context. The caller must have acquired the context. */
zjms_err_t zmq_runtime_check_keys(void);

#endif
