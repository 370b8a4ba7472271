/*
 * Live topics that someone is watching. A watch is a subscriber with on_slow = drop, so no publisher ever waits for
 * it. It has no thread: each read takes what has arrived since the last. Any thread may call.
 */
#ifndef CONSOLE_WATCHES_H
#define CONSOLE_WATCHES_H

#include "base/uid.h"
#include "console/account.h"

enum { MAX_WATCHES = 32 };

typedef struct {
    account_t *account; /* NULL for a free place */
    uid_text_t id;
    zjms_session_t *session;
    zjms_consumer_t *consumer;
    uint64_t missed;
    int64_t used_ms;
    bool is_in_use;
} watch_t;

typedef struct {
    pthread_mutex_t mutex;
    watch_t list[MAX_WATCHES];
} watches_t;

/* `selector` may be NULL. */
zjms_err_t watches_start(watches_t *self, account_t *account, const zjms_destination_t *topic, const char *selector,
                         uid_text_t *id);
/* Appends {"rows": the newest messages since the last read, "skipped": how many others there were}. */
zjms_err_t watches_read(watches_t *self, const account_t *account, const char *id, buffer_t *out);
zjms_err_t watches_stop(watches_t *self, const account_t *account, const char *id);
/* Stops the watches that have not been read for `idle_ms`. */
void watches_expire(watches_t *self, int64_t idle_ms);

#endif
