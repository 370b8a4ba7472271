/* The receiving loop: take messages, write them out or work on them, and only then acknowledge. */
#ifndef RECV_RECEIVER_H
#define RECV_RECEIVER_H

#include "recv/job.h"

/* Both run until the options say stop. A reader that has gone gives ZJMS_EIO with the cause EPIPE. */
zjms_err_t receiver_consume(const recv_options_t *options, zjms_session_t *session, zjms_consumer_t *consumer,
                            job_t *job);
zjms_err_t receiver_browse(const recv_options_t *options, zjms_browser_t *browser);

#endif
