/*
 * One peer of a router: parses its commands, sends it replies by the socket or its ring, and tracks congestion.
 */
#include "dispatcher/net/router_state.h"

#include <netinet/tcp.h>

#include "base/log.h"
#include "base/numbers.h"
#include "base/pack.h"
#include "wire/batch.h"

enum {
    CONGESTED_ABOVE = 2 * 1024 * 1024,
    UNREAD_REPLIES_LIMIT = 8 * 1024 * 1024,
    /* What CURVE adds to a frame, and what ZMTP then adds to a short or a long one. */
    CURVE_OVERHEAD = 33,
    SHORT_HEAD = 2,
    LONG_HEAD = 9,
};

/* All routers share the count, so a number is unique even after its router is gone. */
static uint64_t peers_made;

static bool (*may_send)(void *user);
static void *may_send_user;

void peers_send_only_while(bool (*condition)(void *user), void *user)
{
    may_send = condition;
    may_send_user = user;
}

peer_t *peer_new(router_t *router, slice_t id, int fd)
{
    peer_t *self = calloc(1, sizeof *self + id.size);
    if (!self || !send_buffer_init(&self->send_buffer, router->wake_fd)) {
        free(self);
        return NULL;
    }
    self->router = router;
    self->fd = fd;
    self->congested_above = CONGESTED_ABOVE;
    self->metered = meter_find(router->is_client_port ? fd : -1);
    self->number = ++peers_made;
    self->id = (slice_t){memcpy(self->id_bytes, id.data, id.size), id.size};
    list_append(&router->peers, &self->link);
    zhashx_insert(router->peers_by_id, &self->id, self);
    return self;
}

void peer_free(peer_t *self)
{
    zhashx_delete(self->router->peers_by_id, &self->id);
    list_remove(&self->link);
    list_remove(&self->unflushed_link);
    list_remove(&self->congested_link);
    list_remove(&self->leaving_link);
    list_remove(&self->descriptor_link);
    list_remove(&self->deferring_link);
    buffer_free(&self->deferred);
    send_buffer_free(&self->send_buffer);
    ring_input_close(&self->ring_input);
    ring_output_close(&self->ring_output);
    free(self);
}

uint64_t peer_number(const peer_t *self)
{
    return self->number;
}

bool peer_is_network(const peer_t *self)
{
    return self->router->is_client_port;
}

peer_address_t peer_address(const peer_t *self)
{
    peer_address_t address;
    if (peer_is_network(self))
        meter_address(self->metered, address.text);
    else
        snprintf(address.text, sizeof address.text, "local process %d", self->pid);
    return address;
}

void peer_trust(peer_t *self)
{
    meter_trust(self->metered);
}

void peer_review_output(peer_t *self, peer_review_fn *review, void *user)
{
    self->review = review;
    self->reviewer = user;
}

void peer_limit_queue(peer_t *self, size_t size)
{
    self->congested_above = MIN(size, (size_t)CONGESTED_ABOVE);
}

uint64_t peer_written_size(const peer_t *self)
{
    return meter_bytes_written(self->metered);
}

/* libzmq frees a frame once it has encrypted it, and keeps the encrypted copy, so the send buffer's count is too low.
 */
uint64_t peer_unsent_size(const peer_t *self)
{
    uint64_t written = peer_written_size(self);
    return peer_is_network(self) ? less_or_zero(self->bytes_sent, written) : send_buffer_size(&self->send_buffer);
}

static size_t size_on_wire(size_t size)
{
    return size + CURVE_OVERHEAD + (size + CURVE_OVERHEAD > UINT8_MAX ? LONG_HEAD : SHORT_HEAD);
}

void peer_mark_leaving(peer_t *self)
{
    router_t *router = self->router;
    self->last_frame = router->frames_read;
    list_append(&router->leaving, &self->leaving_link);
    router->may_have_frames = true;
}

/* The descriptor may have been closed and used again, and then its process differs. */
uid_t peer_uid(const peer_t *self)
{
    struct ucred credentials;
    socklen_t size = sizeof credentials;
    bool is_same =
        getsockopt(self->fd, SOL_SOCKET, SO_PEERCRED, &credentials, &size) == 0 && credentials.pid == self->pid;
    return is_same ? credentials.uid : (uid_t)-1;
}

/* ZeroMQ cannot drop one peer of a ROUTER, but it notices when the peer's socket is shut down. */
void peer_drop(peer_t *self)
{
    self->is_cut_off = true;
    router_read_events(self->router);
    if (peer_is_network(self)) {
        if (!list_is_linked(&self->leaving_link))
            meter_close(self->metered);
        return;
    }
    struct ucred credentials;
    socklen_t size = sizeof credentials;
    if (!list_is_linked(&self->leaving_link) &&
        getsockopt(self->fd, SOL_SOCKET, SO_PEERCRED, &credentials, &size) == 0 && credentials.pid == self->pid)
        shutdown(self->fd, SHUT_RDWR);
}

void peer_refuse(peer_t *self, const char *cause)
{
    if (!self->is_cut_off)
        meter_note_refusal(self->metered, cause);
    peer_drop(self);
}

static void cut_off(peer_t *self, const char *reason)
{
    if (peer_is_network(self))
        log_warning("disconnecting %s: %s", peer_address(self).text, reason);
    else if (self->router->is_tcp)
        log_warning("disconnecting another host: %s", reason);
    else
        log_warning("disconnecting process %d: %s", self->pid, reason);
    peer_drop(self);
}

int64_t peer_idle_ms(const peer_t *self)
{
    struct tcp_info info;
    socklen_t size = sizeof info;
    return getsockopt(self->fd, IPPROTO_TCP, TCP_INFO, &info, &size) == 0 ? info.tcpi_last_data_recv : NEVER;
}

static void on_ring_frame(void *peer, slice_t frame)
{
    peer_t *self = peer;
    if (frame.data)
        peer_handle_frame(self, frame);
    else
        cut_off(self, "its shared memory is damaged");
}

void peer_open_rings(peer_t *self, const int fds[2 * RING_FDS])
{
    if (self->ring_input)
        return;
    self->ring_input = ring_input_open(self->router->rings, fds, self->frames_read, on_ring_frame, self);
    if (self->ring_input)
        self->ring_output = ring_output_open(fds + RING_FDS);
}

static void send_send_buffer(peer_t *self)
{
    router_t *router = self->router;
    zmq_msg_t frame;
    if (self->is_cut_off || list_is_linked(&self->leaving_link) || (may_send && !may_send(may_send_user)))
        buffer_free(&self->send_buffer.buffer);
    if (self->review && self->send_buffer.buffer.size > 0)
        self->review(self->reviewer, &self->send_buffer.buffer);
    if (self->send_buffer.buffer.size == 0 && !self->send_buffer.buffer.failed)
        return;
    if (!self->send_buffer.buffer.failed &&
        ring_output_send(self->ring_output, buffer_slice(&self->send_buffer.buffer), self->frames_sent)) {
        buffer_clear(&self->send_buffer.buffer);
        return;
    }
    self->frames_sent++;
    self->bytes_sent += size_on_wire(self->send_buffer.buffer.size);
    if (!send_buffer_take_frame(&self->send_buffer, &frame)) {
        cut_off(self, "out of memory for the data to send to it");
        return;
    }
    router->has_sent = true;
    /* With no high-water mark, the only failure is that the peer has gone. */
    if (zmq_send(router->port.socket, self->id.data, self->id.size, ZMQ_SNDMORE | ZMQ_DONTWAIT) < 0 ||
        zmq_msg_send(&frame, router->port.socket, ZMQ_DONTWAIT) < 0) {
        zmq_msg_close(&frame);
        peer_mark_leaving(self);
    }
}

bool peer_has_unflushed(const peer_t *self)
{
    return list_is_linked(&self->unflushed_link);
}

buffer_t *peer_send_buffer(peer_t *self)
{
    router_t *router = self->router;
    if (self->send_buffer.buffer.size >= BATCH_TARGET_SIZE)
        send_send_buffer(self);
    if (!list_is_linked(&self->unflushed_link))
        list_append(&router->unflushed, &self->unflushed_link);
    return &self->send_buffer.buffer;
}

static void check_congestion(peer_t *self)
{
    router_t *router = self->router;
    size_t size = send_buffer_size(&self->send_buffer);
    if (size <= self->congested_above || list_is_linked(&self->congested_link))
        return;
    /* Another host is never dropped for this: its link may just be slow, and the heartbeat detects a dead one. */
    self->cut_off_above = router->is_tcp && !router->is_client_port ? SIZE_MAX : size + UNREAD_REPLIES_LIMIT;
    list_append(&router->congested, &self->congested_link);
    router->handler.congested(router->handler.user, self->client, true);
}

void peer_flush(peer_t *self)
{
    list_remove(&self->unflushed_link);
    send_send_buffer(self);
    check_congestion(self);
}

void peer_end_congestion(peer_t *self)
{
    if (send_buffer_size(&self->send_buffer) > self->congested_above / 2)
        return;
    list_remove(&self->congested_link);
    self->router->handler.congested(self->router->handler.user, self->client, false);
}

bool peer_watch_congestion(peer_t *self)
{
    send_buffer_wake_at(&self->send_buffer, self->congested_above / 2);
    return send_buffer_size(&self->send_buffer) <= self->congested_above / 2;
}

static void refuse_malformed_frame(peer_t *self)
{
    buffer_t *out = peer_send_buffer(self);
    command_pack(out, VERB_REFUSED, 0, 4);
    pack_uint(out, ZJMS_EPROTOCOL);
    pack_text(out, "a frame held something other than commands, and the rest of it was ignored; see zjms-protocol(7)");
    pack_nil(out);
    pack_uint(out, 0);
}

/* Handles at least one command, and returns those that must wait. */
static slice_t handle_commands(peer_t *self, slice_t bytes)
{
    router_t *router = self->router;
    for (scan_t frame = scan_of(bytes); scan_more(&frame) && !self->is_cut_off;) {
        command_t command;
        if (list_is_linked(&self->congested_link) && send_buffer_size(&self->send_buffer) > self->cut_off_above) {
            cut_off(self, "it keeps sending requests but does not read the replies");
        } else if (command_scan(&frame, &command)) {
            router->handler.command(router->handler.user, self, self->client, &command);
        } else if (router->is_client_port) {
            peer_refuse(self, "a frame held something other than commands");
        } else {
            refuse_malformed_frame(self);
            scan_fail(&frame);
        }
        check_congestion(self);
        if (scan_more(&frame) && !self->is_cut_off && step_is_over(self->step_ends_ns))
            return scan_rest(&frame);
    }
    return (slice_t){0};
}

static void defer(peer_t *self, slice_t commands)
{
    if (commands.size == 0 || self->is_cut_off)
        return;
    buffer_append(&self->deferred, commands.data, commands.size);
    list_append(&self->router->deferring, &self->deferring_link);
    if (self->deferred.failed)
        cut_off(self, "out of memory for its commands");
}

void peer_handle_frame(peer_t *self, slice_t bytes)
{
    defer(self, handle_commands(self, bytes));
}

void peer_resume(peer_t *self)
{
    /* A fragment may complete a frame, and what is left of that one is deferred ahead of the rest of these. */
    buffer_t commands = self->deferred;
    slice_t waiting = slice_after(buffer_slice(&commands), self->deferred_start);
    self->deferred = (buffer_t){0};
    self->deferred_start = 0;
    self->step_ends_ns = router_step_end(self->router);
    slice_t rest = handle_commands(self, waiting);
    if (self->deferred.size == 0 && rest.size > commands.size / 2) {
        self->deferred = commands;
        self->deferred_start = commands.size - rest.size;
    } else {
        defer(self, rest);
        buffer_free(&commands);
    }
    list_remove(&self->deferring_link);
    if (self->deferred.size > 0)
        list_append(&self->router->deferring, &self->deferring_link);
}

bool peer_is_deferring(const peer_t *self)
{
    return list_is_linked(&self->deferring_link);
}

size_t peer_deferred_size(const peer_t *self)
{
    return self->deferred.size - self->deferred_start;
}

void peer_receive(peer_t *self, slice_t bytes, bool has_more_parts)
{
    if (peer_is_network(self) && has_more_parts)
        peer_refuse(self, "it sent a message of many parts");
    meter_note_taken(self->metered, size_on_wire(bytes.size));
    if (list_is_linked(&self->leaving_link))
        self->last_frame = self->router->frames_read;
    ring_input_read(self->ring_input);
    /* Each frame earns a step, so only a client whose frames keep taking longer than that falls further behind. */
    if (peer_is_deferring(self)) {
        defer(self, bytes);
        peer_resume(self);
    } else {
        self->step_ends_ns = router_step_end(self->router);
        peer_handle_frame(self, bytes);
    }
    self->frames_read++;
    ring_input_count_socket_frame(self->ring_input);
}
