/*
 * Counts the connections and bytes of the client port, on libzmq's own thread. libzmq has no limit on connections that
 * never send a frame, nor on the parts of an unfinished message, and it shows neither to its caller. So the meter
 * intercepts its calls of recv, send and close, as link/os/accept_guard.h does those of accept4.
 *
 * It acts only on the thread that accepts for the client port, which serves nothing else. A process has one meter.
 */
#ifndef DISPATCHER_NET_METER_H
#define DISPATCHER_NET_METER_H

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

enum {
    METER_LOGIN_MS = 10000,       /* from accepting a connection until it must be trusted */
    METER_MOST_UNTRUSTED = 1024,  /* connections */
    METER_LOGIN_BYTES = 4 * 1024, /* read before it is trusted, with the handshake */
    METER_ADDRESS_SIZE = 64,
};

/* One connection. Calls about one that has closed do nothing, even if its descriptor is in use again. */
typedef struct {
    int fd;
    uint64_t serial;
} metered_t;

/* Call it before the port is bound. `most_unread` is how many bytes libzmq may hold for one trusted connection. */
zjms_err_t meter_start(uint16_t port, size_t most_unread);

metered_t meter_find(int fd);
/* The far end, as ADDRESS:PORT. */
void meter_address(metered_t connection, char text[METER_ADDRESS_SIZE]);
/* It has logged in. */
void meter_trust(metered_t connection);
/* libzmq has handed over this many of the bytes that it read. */
void meter_note_taken(metered_t connection, size_t size);
uint64_t meter_bytes_written(metered_t connection);
void meter_close(metered_t connection);
/* Count it among the refusals. `cause` must be a constant. */
void meter_note_refusal(metered_t connection, const char *cause);

/* Close the connections that have not logged in on time, and return when to call again. */
int64_t meter_tick(int64_t now_ms);
/* How many connections it has closed or refused since the last call, and the address and cause of the last. */
uint64_t meter_take_refusals(char address[METER_ADDRESS_SIZE], const char **cause_p);

#endif
