/* Deletes the rows of dropped queues and expired records, and rewrites rows that hold mostly settled messages. */
#ifndef STORE_POSTGRESQL_GARBAGE_H
#define STORE_POSTGRESQL_GARBAGE_H

#include "store/postgresql/session.h"

/* Does a bounded part of the work, and updates `has_garbage` and `next_expiry_ms`. Nothing may be pending. */
zjms_err_t garbage_collect(session_t *session);

#endif
