/* The machine's limits: a blocking unix socket, and a zero-filled file that is overwritten and synced. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "bench/log_file.h"
#include "bench/peer.h"
#include "bench/timing.h"

static void write_log(role_t *role)
{
    size_t size = role->load->body_size;
    size_t batch_size = size * (size_t)role->venue->variant;
    size_t filled = 0;
    log_file_t log = log_file_open();
    char *batch = malloc(batch_size);
    require(batch);
    role->allowed = UINT64_MAX; /* nobody consumes */
    while (role_next(role)) {
        memcpy(batch + filled, role->body, size);
        filled += size;
        if (filled == batch_size) {
            log_file_append_and_sync(&log, batch, filled);
            filled = 0;
        }
    }
    role->tally->last_ns = now_ns();
    free(batch);
}

void raw_disturb(role_t *role)
{
    int fd = open("disturbance", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    require(fd >= 0);
    while (!role_is_stopping(role))
        require(pwrite(fd, role->body, role->load->body_size, 0) > 0 && fdatasync(fd) == 0);
}

static const struct sockaddr_un ADDRESS = {AF_UNIX, "socket"};

static void send_body(int fd, const role_t *role)
{
    require(write(fd, role->body, role->load->body_size) == (ssize_t)role->load->body_size);
}

static size_t receive_body(int fd, role_t *role)
{
    return (size_t)recv(fd, role->body, role->load->body_size, MSG_WAITALL);
}

static void request(role_t *role)
{
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    require(connect(fd, (const struct sockaddr *)&ADDRESS, sizeof ADDRESS) == 0);
    while (role_next(role)) {
        send_body(fd, role);
        role_take_reply(role, role->body, receive_body(fd, role));
    }
}

static void respond(role_t *role)
{
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    unlink(ADDRESS.sun_path);
    require(bind(listener, (const struct sockaddr *)&ADDRESS, sizeof ADDRESS) == 0 && listen(listener, 1) == 0);
    role_ready(role);
    int fd = accept(listener, NULL, NULL);
    for (bool more = true; more;) {
        more = role_take(role, role->body, receive_body(fd, role));
        send_body(fd, role);
    }
}

/* A log's variant is its messages a sync. */
const peer_t raw_peers[] = {
    {.name = "raw-socket", .produce = request, .consume = respond},
    {.name = "raw-fdatasync", .variant = 1, .prepare = log_file_prepare, .produce = write_log},
    {.name = "raw-log", .variant = 100, .prepare = log_file_prepare, .produce = write_log},
    {.name = "raw-log-1000", .variant = TRANSACTION_SIZE, .prepare = log_file_prepare, .produce = write_log},
    {0},
};
