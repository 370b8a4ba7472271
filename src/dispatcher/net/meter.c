#include "dispatcher/net/meter.h"

#include <errno.h>
#include <netdb.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <zmq.h>

#include "base/clock.h"
#include "base/list.h"
#include "base/numbers.h"
#include "link/os/accept_guard.h"
#include "link/os/headroom.h"
#include "link/os/import.h"

enum {
    MOST_DESCRIPTORS = 1 << 20,
    /* A newer connection takes the place of one that has had this long to log in. */
    LEAST_LOGIN_MS = 1000,
    ZMTP_GREETING_SIZE = 64,
    ZMTP_LONG_FLAG = 2,
    /* Less than any encrypted frame. */
    LOOK_AHEAD = 34,
};

typedef struct {
    _Atomic uint64_t serial; /* 0 while the descriptor is not the client port's */
    _Atomic int64_t allowance;
    _Atomic uint64_t written;
    int64_t accepted_ms;
    list_t untrusted_link;
    /* Where libzmq is in the stream. Only its thread uses these. */
    uint64_t body_left;
    unsigned size_bytes_left; /* while it is not 0, `body_left` has the first bytes of a size */
} record_t;

/* The mutex guards all but the atomics, and keeps a descriptor from closing while another thread uses it. */
static struct {
    pthread_mutex_t mutex;
    record_t *records; /* by descriptor; its pages are touched only when used */
    int capacity;
    uint16_t port;
    size_t most_unread;
    uint64_t last_serial;
    list_t untrusted; /* oldest first */
    int untrusted_count;
    uint64_t refusals;
    const char *refusal_cause;
    char refusal_address[METER_ADDRESS_SIZE];
} meter = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static _Thread_local bool is_port_thread;

/* ThreadSanitizer would see the C library's recv and send touch libzmq's buffers, but not what orders their use. */
static ssize_t real_recv(int fd, void *bytes, size_t size, int flags)
{
    return syscall(SYS_recvfrom, fd, bytes, size, flags, NULL, NULL);
}

static ssize_t real_send(int fd, const void *bytes, size_t size, int flags)
{
    return syscall(SYS_sendto, fd, bytes, size, flags, NULL, 0);
}

static record_t *record_of(metered_t connection)
{
    return connection.serial != 0 && meter.records[connection.fd].serial == connection.serial
               ? &meter.records[connection.fd]
               : NULL;
}

metered_t meter_find(int fd)
{
    return (metered_t){fd, fd >= 0 && fd < meter.capacity ? meter.records[fd].serial : 0};
}

static void print_address(int fd, char text[METER_ADDRESS_SIZE])
{
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;
    char host[METER_ADDRESS_SIZE - sizeof "[]:65535"], port[sizeof "65535"];
    if (getpeername(fd, (struct sockaddr *)&address, &size) != 0 ||
        getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        snprintf(text, METER_ADDRESS_SIZE, "a closed connection");
    else if (address.ss_family == AF_INET6)
        snprintf(text, METER_ADDRESS_SIZE, "[%s]:%s", host, port);
    else
        snprintf(text, METER_ADDRESS_SIZE, "%s:%s", host, port);
}

static void note_refusal(int fd, const char *cause)
{
    meter.refusals++;
    meter.refusal_cause = cause;
    print_address(fd, meter.refusal_address);
}

static void leave_untrusted(record_t *record)
{
    meter.untrusted_count -= list_is_linked(&record->untrusted_link);
    list_remove(&record->untrusted_link);
}

static void close_untrusted(record_t *record, const char *cause)
{
    int fd = (int)(record - meter.records);
    note_refusal(fd, cause);
    leave_untrusted(record);
    shutdown(fd, SHUT_RDWR);
}

static bool is_client_port(int fd)
{
    struct sockaddr_in6 address = {0}; /* the port lies at the same place for IPv4 */
    return getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) == 0 &&
           (address.sin6_family == AF_INET || address.sin6_family == AF_INET6) &&
           ntohs(address.sin6_port) == meter.port;
}

/* Strangers must leave the descriptors that the store and the local programs need. */
static bool has_room(int64_t now_ms)
{
    if (meter.untrusted_count < MIN(METER_MOST_UNTRUSTED, meter.capacity / 8))
        return true;
    record_t *oldest = LIST_FRONT(&meter.untrusted, record_t, untrusted_link);
    if (now_ms - oldest->accepted_ms < LEAST_LOGIN_MS)
        return false;
    close_untrusted(oldest, "too many connections were waiting to log in");
    return true;
}

static bool admit(int fd)
{
    pthread_mutex_lock(&meter.mutex);
    bool is_admitted = !is_client_port(fd);
    if (!is_admitted) {
        is_port_thread = true;
        int64_t now_ms = clock_boot_ms();
        is_admitted = fd < meter.capacity && has_room(now_ms);
        if (is_admitted) {
            record_t *record = &meter.records[fd];
            record->allowance = METER_LOGIN_BYTES;
            record->written = 0;
            record->accepted_ms = now_ms;
            record->body_left = ZMTP_GREETING_SIZE;
            record->size_bytes_left = 0;
            record->serial = ++meter.last_serial;
            list_append(&meter.untrusted, &record->untrusted_link);
            meter.untrusted_count++;
        } else {
            note_refusal(fd, "too many connections were waiting to log in");
        }
    }
    pthread_mutex_unlock(&meter.mutex);
    return is_admitted;
}

static record_t *record_on_port_thread(int fd)
{
    return is_port_thread ? record_of(meter_find(fd)) : NULL;
}

/* Follow ZMTP's framing, which is not encrypted. Returns whether a frame has ended among these bytes. */
static bool follow_frames(record_t *record, const uint8_t *bytes, size_t size)
{
    bool has_ended = false;
    for (size_t at = 0; at < size;) {
        if (record->size_bytes_left > 0) {
            record->body_left = record->body_left << 8 | bytes[at++];
            record->size_bytes_left--;
        } else if (record->body_left == 0) {
            record->size_bytes_left = bytes[at++] & ZMTP_LONG_FLAG ? sizeof(uint64_t) : 1;
        } else {
            size_t passed = (size_t)MIN(record->body_left, (uint64_t)(size - at));
            at += passed;
            record->body_left -= passed;
        }
        has_ended |= record->size_bytes_left == 0 && record->body_left == 0;
    }
    return has_ended;
}

/*
 * When a client's queue is full, libzmq keeps the rest of what it has read. If the link then breaks, and that rest has
 * a ZMTP heartbeat, it aborts on trying to answer. So a read never brings it a second whole frame.
 */
static ssize_t recv_one_frame(record_t *record, int fd, uint8_t *bytes, size_t size, int flags)
{
    size_t total = 0;
    while (total < size) {
        size_t known = record->size_bytes_left > 0 ? 0 : (size_t)MIN(record->body_left, (uint64_t)size);
        size_t wanted = MIN(known + LOOK_AHEAD, size - total);
        ssize_t count = real_recv(fd, bytes + total, wanted, flags);
        if (count <= 0)
            return total > 0 ? (ssize_t)total : count;
        bool has_ended = follow_frames(record, bytes + total, (size_t)count);
        total += (size_t)count;
        if (has_ended || (size_t)count < wanted)
            break;
    }
    return (ssize_t)total;
}

static ssize_t metered_recv(int fd, void *bytes, size_t size, int flags)
{
    record_t *record = record_on_port_thread(fd);
    if (!record)
        return real_recv(fd, bytes, size, flags);
    ssize_t count = recv_one_frame(record, fd, bytes, size, flags);
    if (count <= 0 || atomic_fetch_sub(&record->allowance, count) >= count)
        return count;
    pthread_mutex_lock(&meter.mutex);
    note_refusal(fd, list_is_linked(&record->untrusted_link) ? "it sent too much before it had logged in"
                                                             : "it sent a message of many parts, or ZMTP heartbeats");
    pthread_mutex_unlock(&meter.mutex);
    errno = ECONNRESET;
    return -1;
}

static ssize_t metered_send(int fd, const void *bytes, size_t size, int flags)
{
    ssize_t count = real_send(fd, bytes, size, flags);
    record_t *record = count > 0 ? record_on_port_thread(fd) : NULL;
    if (record)
        record->written += (uint64_t)count;
    return count;
}

static int metered_close(int fd)
{
    record_t *record = record_on_port_thread(fd);
    if (record) {
        pthread_mutex_lock(&meter.mutex);
        record->serial = 0;
        leave_untrusted(record);
        pthread_mutex_unlock(&meter.mutex);
    }
    return close(fd);
}

static zjms_err_t install(void)
{
    const void *libzmq = zmq_strerror(ETERM);
    if (!import_redirect(libzmq, "recv", (void *)metered_recv) ||
        !import_redirect(libzmq, "send", (void *)metered_send) ||
        !import_redirect(libzmq, "close", (void *)metered_close) || !accept_guard_on_accept(admit))
        return error_set(ZJMS_EUNSUPPORTED, "client_listen needs a dispatcher that is linked dynamically with the C "
                                            "library, or it cannot bound what strangers send");
    int capacity = descriptor_limit();
    capacity = MIN(capacity, MOST_DESCRIPTORS);
    if (!(meter.records = calloc((size_t)capacity, sizeof *meter.records)))
        return error_no_memory();
    meter.capacity = capacity;
    list_init(&meter.untrusted);
    return ZJMS_OK;
}

zjms_err_t meter_start(uint16_t port, size_t most_unread)
{
    pthread_mutex_lock(&meter.mutex);
    zjms_err_t err = meter.records ? ZJMS_OK : install();
    meter.port = err == ZJMS_OK ? port : 0;
    meter.most_unread = most_unread;
    pthread_mutex_unlock(&meter.mutex);
    return err;
}

void meter_address(metered_t connection, char text[METER_ADDRESS_SIZE])
{
    pthread_mutex_lock(&meter.mutex);
    print_address(record_of(connection) ? connection.fd : -1, text);
    pthread_mutex_unlock(&meter.mutex);
}

void meter_trust(metered_t connection)
{
    pthread_mutex_lock(&meter.mutex);
    record_t *record = record_of(connection);
    if (record && list_is_linked(&record->untrusted_link)) {
        leave_untrusted(record);
        record->allowance += (int64_t)meter.most_unread;
    }
    pthread_mutex_unlock(&meter.mutex);
}

void meter_note_taken(metered_t connection, size_t size)
{
    record_t *record = record_of(connection);
    if (record)
        record->allowance += (int64_t)size;
}

uint64_t meter_bytes_written(metered_t connection)
{
    const record_t *record = record_of(connection);
    return record ? record->written : UINT64_MAX; /* nothing more is waiting */
}

void meter_close(metered_t connection)
{
    pthread_mutex_lock(&meter.mutex);
    if (record_of(connection))
        shutdown(connection.fd, SHUT_RDWR);
    pthread_mutex_unlock(&meter.mutex);
}

void meter_note_refusal(metered_t connection, const char *cause)
{
    pthread_mutex_lock(&meter.mutex);
    note_refusal(record_of(connection) ? connection.fd : -1, cause);
    pthread_mutex_unlock(&meter.mutex);
}

int64_t meter_tick(int64_t now_ms)
{
    pthread_mutex_lock(&meter.mutex);
    record_t *oldest;
    while ((oldest = LIST_FRONT(&meter.untrusted, record_t, untrusted_link)) &&
           oldest->accepted_ms + METER_LOGIN_MS <= now_ms)
        close_untrusted(oldest, "it did not log in on time");
    int64_t deadline_ms = oldest ? oldest->accepted_ms + METER_LOGIN_MS : NEVER;
    pthread_mutex_unlock(&meter.mutex);
    return deadline_ms;
}

uint64_t meter_take_refusals(char address[METER_ADDRESS_SIZE], const char **cause_p)
{
    pthread_mutex_lock(&meter.mutex);
    uint64_t count = meter.refusals;
    meter.refusals = 0;
    memcpy(address, meter.refusal_address, METER_ADDRESS_SIZE);
    *cause_p = meter.refusal_cause;
    pthread_mutex_unlock(&meter.mutex);
    return count;
}
