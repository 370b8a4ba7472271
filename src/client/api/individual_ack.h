/* Releasing and rejecting a message with the exit status of the command that failed on it, for zjms-recv --exec. */
#ifndef CLIENT_API_INDIVIDUAL_ACK_H
#define CLIENT_API_INDIVIDUAL_ACK_H

#include <zjms.h>

#include "wire/command.h"

/*
 * These are zjms_message_release_with_reason and zjms_message_reject. `exit_status` may be NO_EXIT_STATUS. A delay of
 * -N means redelivery_delay if that is set, or else N ms, and grows by redelivery_backoff in either case.
 */
zjms_err_t message_release_failed(zjms_message_t *self, int64_t delay_ms, const char *reason, int exit_status);
zjms_err_t message_reject_failed(zjms_message_t *self, const char *reason, int exit_status);

#endif
