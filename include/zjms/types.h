/** The handles and constants that the classes share. */
#ifndef ZJMS_TYPES_H
#define ZJMS_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define ZJMS_API extern "C" __attribute__((visibility("default")))
#else
#define ZJMS_API __attribute__((visibility("default")))
#endif

/** A timeout that never waits. As a time to live, it means that the message never expires. */
#define ZJMS_NO_WAIT 0
/** A timeout, or a time to live, that never ends. */
#define ZJMS_FOREVER (-1)

/** For a message that is released: wait as long as its destination's redelivery_delay says. */
#define ZJMS_REDELIVERY_DELAY (-1)

/** Which messages a browser lists. */
typedef enum {
    ZJMS_BROWSE_WAITING = 0,  /**< Those that a consumer could get now, as in JMS. */
    ZJMS_BROWSE_DELAYED = 1,  /**< Those that wait for their delivery time, or for a redelivery delay to end. */
    ZJMS_BROWSE_ALL = 2,      /**< Both of those. */
    ZJMS_BROWSE_OUTGOING = 3, /**< Those that this host has yet to forward to the owner, which may be cut off. */
} zjms_browse_t;

typedef struct zjms_browser zjms_browser_t;
typedef struct zjms_connection zjms_connection_t;
typedef struct zjms_consumer zjms_consumer_t;
typedef struct zjms_context zjms_context_t;
typedef struct zjms_destination zjms_destination_t;
typedef struct zjms_directory zjms_directory_t;
typedef struct zjms_factory zjms_factory_t;
typedef struct zjms_message zjms_message_t;
typedef struct zjms_producer zjms_producer_t;
typedef struct zjms_requestor zjms_requestor_t;
typedef struct zjms_send_options zjms_send_options_t;
typedef struct zjms_session zjms_session_t;
typedef struct zjms_xa zjms_xa_t;
typedef struct zjms_xid zjms_xid_t;

/** Whether a message outlives its dispatcher. The numbers are Java's. */
typedef enum { ZJMS_NON_PERSISTENT = 1, ZJMS_PERSISTENT = 2 } zjms_delivery_mode_t;

/**
 * What a live topic does about a subscriber that cannot keep up: slow its publishers down, drop its oldest messages, or
 * keep only its newest message for each key. See on_slow in zjms.conf(5).
 */
typedef enum { ZJMS_ON_SLOW_BLOCK = 0, ZJMS_ON_SLOW_DROP = 1, ZJMS_ON_SLOW_CONFLATE = 2 } zjms_on_slow_t;

/** How a transaction ended. */
typedef enum {
    ZJMS_OUTCOME_UNKNOWN = 0,     /**< Older than outcome_retention, or not from this host. */
    ZJMS_OUTCOME_COMMITTED = 1,   /**< All of it was done. */
    ZJMS_OUTCOME_ROLLED_BACK = 2, /**< None of it was done, nor ever will be. */
    ZJMS_OUTCOME_PENDING = 3      /**< It is still open, or its commit is on its way: ask again. */
} zjms_outcome_t;

#endif
