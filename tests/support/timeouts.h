/*
 * A busy machine cannot meet a short timeout. So a test opens its connection with the usual long ones, and shortens one
 * just before the call that must time out. Existing producers keep their send timeout.
 */
#ifndef SUPPORT_TIMEOUTS_H
#define SUPPORT_TIMEOUTS_H

#include <zjms.h>

/* `key` and `duration` are as in zjms.conf. Any other timeout is restored. */
void shorten_timeout(zjms_connection_t *connection, const char *key, const char *duration);
void restore_timeouts(zjms_connection_t *connection);

#endif
