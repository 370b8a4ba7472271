/*
 * A network connection's queue sources write in private delivery logs, and this unit reports that to the dispatcher.
 * One report covers many messages. It leaves when the dispatcher needs it to keep the consumer supplied, before any
 * other command that could depend on it, and otherwise within a few milliseconds. Call these with the mutex held.
 */
#ifndef CLIENT_RECEIVE_REPORT_H
#define CLIENT_RECEIVE_REPORT_H

#include "client/receive/queue_source.h"

enum { REPORT_FIELDS = 7 };

/* The source's delivery log has changed. */
void report_soon(queue_source_t *self);
/* The application has claimed a message with that delivery count. */
void report_claim(queue_source_t *self, uint32_t delivery_count);
/* The application is about to wait for a message. */
void report_waiting(queue_source_t *self);
/* A single acknowledgement was added to the delivery log. */
void report_single_ack(queue_source_t *self);
/* Drop the prefetch and say so, for a recall or for a dispatcher that has restarted. */
void report_dropped(queue_source_t *self);
/* Pack the fields of a VERB_CANCEL: a report that is complete by itself, so that it can be resent after a restart. */
void report_pack_last(queue_source_t *self, buffer_t *out);
/* Note which single acknowledgements the lost link may not have carried, so that the next one repeats them. */
void report_lose_link(queue_source_t *self);
/* The source's delivery log is going, so send what is left to report. */
void report_end(queue_source_t *self);

/* Write the reports that are due into the open frame. */
void reports_write(receivers_t *receivers);

#endif
