/* The library's own ZeroMQ context: one a process, from its first connection to its last. These need no mutex. */
#ifndef LINK_CONTEXT_H
#define LINK_CONTEXT_H

#include "base/error.h"

zjms_err_t link_context_acquire(void **context_p);
/* All the caller's sockets must be closed. Never call it in a forked child for a context of the parent's. */
void link_context_release(void);
/* Start the ZAP handler, which lasts as long as the context. The caller has acquired that. */
zjms_err_t link_context_check_keys(void);

#endif
