/* The receiving loop: take messages, write them out or work on them, and only then acknowledge. */
#ifndef RECV_RECEIVER_H
#define RECV_RECEIVER_H

#include "recv/pool.h"

/* These run until the options say stop. A reader that has gone gives ZJMS_EIO with the cause EPIPE. */
zjms_err_t receiver_print(const recv_options_t *options, zjms_session_t *session, zjms_consumer_t *consumer);
/* `consumer` is any one of the pool's. Whatever stops it, it first lets the running commands finish. */
zjms_err_t receiver_work(const recv_options_t *options, zjms_consumer_t *consumer, pool_t *pool);
zjms_err_t receiver_browse(const recv_options_t *options, zjms_browser_t *browser);

#endif
