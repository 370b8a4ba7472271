/*
 * A consumer that rejects a message sends it back, and that copy goes to the dead-letter queue. A user could put any
 * message there, under any JMSXUserID. So a digest is kept of each message that it may still reject.
 */
#ifndef DISPATCHER_ACCESS_REJECTS_H
#define DISPATCHER_ACCESS_REJECTS_H

#include "dispatcher/access/state.h"

/* Note a new consumer with CONSUME_INDIVIDUAL. `terms` are the last three fields of its VERB_CONSUME. */
void rejects_note_consumer(login_t *login, uint64_t consumer, scan_t terms);
void rejects_note_delivery(login_t *login, scan_t fields);
/* Check that the rest of a SETTLE_REJECT holds that delivery and that consumer's terms, unchanged. */
zjms_err_t rejects_check(const login_t *login, uint64_t consumer, uint64_t number, scan_t *fields);
void rejects_free(login_t *login);

#endif
