/*
 * Who does what in a torture run. A stream is one sender's numbered messages, and a sink is a queue or durable
 * subscription at which some streams end:
 *
 *   3 senders -> queue:jobs ---------------------------------> reader
 *   2 senders -> queue:orders -> 2 movers, by transaction -+-> queue:fills -> reader
 *                                                          +-> topic:audit -> durable reader
 *   2 senders -> topic:events -------------------------------> 2 durable readers
 *   1 sender  -> queue:tasks -> reader that settles one by one -> queue:DLQ.tasks -> reader
 *   1 quoter  -> topic:quotes, which has last values ----------> one new subscriber after another
 */
#ifndef TORTURE_PLAN_H
#define TORTURE_PLAN_H

#include <zjms.h>

enum { STREAMS = 8, SINKS = 6, ROLES = STREAMS + 5 + SINKS, NO_TWIN = -1, DEAD_LETTER_SINK = -1 };

typedef enum { WORK_SEND, WORK_SEND_ASYNC, WORK_MOVE, WORK_READ, WORK_QUOTE, WORK_SUBSCRIBE } work_t;

#define QUOTES "topic:quotes"
enum { QUOTE_KEYS = 100 };

/* Where there are three hosts, the movers are on the last two. */
enum { SENDERS_HOST, MIDDLE_HOST, READERS_HOST };

typedef struct {
    const char *name; /* also that of a reader's durable subscription */
    work_t work;
    zjms_session_mode_t mode;
    int host;
    const char *from;
    const char *to;
    const char *also_to;
    bool grouped;     /* a sender's messages are one JMSXGroupID, so that competing movers keep their order */
    int stream;       /* a sender's */
    int sink;         /* a reader's */
    unsigned streams; /* a bit for each that ends at the reader's sink */
    int twin;         /* the sink that must get just what the reader's gets, or NO_TWIN */
} role_t;

extern const role_t roles[ROLES];

bool role_is_sender(const role_t *role);

#endif
