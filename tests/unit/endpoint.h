/* What a connection is to the links: a home, a lock and a reactor. Each is destroyed when the test ends. */
#ifndef UNIT_ENDPOINT_H
#define UNIT_ENDPOINT_H

#include "link/pub/publisher.h"
#include "link/sub/subscriber.h"
#include "registry/lock.h"
#include "support/wait.h"

typedef struct {
    home_t *home;
    uid128_t id;
    home_lock_t *lock;
    reactor_t *reactor;
    condition_t changed;
    publisher_t *publisher;
    uint64_t sequence;
} endpoint_t;

/* $ZJMS_HOME. */
home_t *open_home(void);
/* Its mutex is held from here on, except in waits, so that the test decides when its sockets are read. */
endpoint_t *open_endpoint(void);
/* An on_ready or on_room whose `user` is the endpoint. */
void endpoint_signal(void *endpoint);
/* Wait once, and fail the test when `deadline_ms` has passed. */
void endpoint_wait(endpoint_t *self, reactor_socket_t *socket, int64_t deadline_ms);

#define ENDPOINT_AWAIT(endpoint, socket, condition)                          \
    for (int64_t deadline_ = clock_boot_ms() + WAIT_LIMIT_MS; !(condition);) \
    endpoint_wait(endpoint, socket, deadline_)

/* For a change that signals nobody. */
#define ENDPOINT_POLL(endpoint, condition) \
    WAIT_UNTIL((reactor_wait((endpoint)->reactor, &(endpoint)->changed, NULL, clock_boot_ms() + 2), (condition)))

/* A message to `topic` with the endpoint's next sequence number and a body of `size` bytes, lent until the next. */
outgoing_t endpoint_message(endpoint_t *self, const char *topic, size_t size);

#endif
