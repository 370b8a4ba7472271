#include "torture/plan.h"

#define JOBS "queue:jobs"
#define ORDERS "queue:orders"
#define FILLS "queue:fills"
#define AUDIT "topic:audit"
#define EVENTS "topic:events"
#define TASKS "queue:tasks"
#define DEAD_TASKS "queue:DLQ.tasks"

enum { JOB_STREAMS = 0x07, ORDER_STREAMS = 0x18, EVENT_STREAMS = 0x60, TASK_STREAMS = 0x80 };

const role_t roles[ROLES] = {
    {"job-sender", WORK_SEND, ZJMS_AUTO_ACKNOWLEDGE, SENDERS_HOST, .to = JOBS, .stream = 0},
    {"job-pipeliner", WORK_SEND_ASYNC, ZJMS_AUTO_ACKNOWLEDGE, SENDERS_HOST, .to = JOBS, .stream = 1},
    {"job-committer", WORK_SEND, ZJMS_SESSION_TRANSACTED, SENDERS_HOST, .to = JOBS, .stream = 2},
    {"order-pipeliner", WORK_SEND_ASYNC, ZJMS_AUTO_ACKNOWLEDGE, SENDERS_HOST, .to = ORDERS, .grouped = true,
     .stream = 3},
    {"order-committer", WORK_SEND, ZJMS_SESSION_TRANSACTED, SENDERS_HOST, .to = ORDERS, .grouped = true, .stream = 4},
    {"event-pipeliner", WORK_SEND_ASYNC, ZJMS_AUTO_ACKNOWLEDGE, SENDERS_HOST, .to = EVENTS, .stream = 5},
    {"event-committer", WORK_SEND, ZJMS_SESSION_TRANSACTED, SENDERS_HOST, .to = EVENTS, .stream = 6},
    {"task-pipeliner", WORK_SEND_ASYNC, ZJMS_AUTO_ACKNOWLEDGE, SENDERS_HOST, .to = TASKS, .stream = 7},

    {"first-mover", WORK_MOVE, ZJMS_SESSION_TRANSACTED, MIDDLE_HOST, .from = ORDERS, .to = FILLS, .also_to = AUDIT},
    {"second-mover", WORK_MOVE, ZJMS_SESSION_TRANSACTED, READERS_HOST, .from = ORDERS, .to = FILLS, .also_to = AUDIT},

    {"job-reader", WORK_READ, ZJMS_AUTO_ACKNOWLEDGE, READERS_HOST, .from = JOBS, .sink = 0, .streams = JOB_STREAMS,
     .twin = NO_TWIN},
    {"fill-reader", WORK_READ, ZJMS_CLIENT_ACKNOWLEDGE, READERS_HOST, .from = FILLS, .sink = 1,
     .streams = ORDER_STREAMS, .twin = 2},
    {"audit-reader", WORK_READ, ZJMS_SESSION_TRANSACTED, READERS_HOST, .from = AUDIT, .sink = 2,
     .streams = ORDER_STREAMS, .twin = 1},
    {"event-listener", WORK_READ, ZJMS_AUTO_ACKNOWLEDGE, READERS_HOST, .from = EVENTS, .sink = 3,
     .streams = EVENT_STREAMS, .twin = 4},
    {"event-reader", WORK_READ, ZJMS_CLIENT_ACKNOWLEDGE, READERS_HOST, .from = EVENTS, .sink = 4,
     .streams = EVENT_STREAMS, .twin = 3},
    {"task-settler", WORK_READ, ZJMS_INDIVIDUAL_ACKNOWLEDGE, READERS_HOST, .from = TASKS, .sink = 5,
     .streams = TASK_STREAMS, .twin = NO_TWIN},
    {"dead-task-reader", WORK_READ, ZJMS_AUTO_ACKNOWLEDGE, READERS_HOST, .from = DEAD_TASKS, .sink = DEAD_LETTER_SINK},

    {"quoter", WORK_QUOTE, ZJMS_SESSION_TRANSACTED, SENDERS_HOST, .to = QUOTES},
    {"newcomer", WORK_SUBSCRIBE, ZJMS_AUTO_ACKNOWLEDGE, .host = READERS_HOST},
};

bool role_is_sender(const role_t *role)
{
    return role->work == WORK_SEND || role->work == WORK_SEND_ASYNC;
}
