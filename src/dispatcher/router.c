/*
 * How a peer's end is seen. The socket's monitor reports each accept and disconnect by descriptor, and each frame names
 * the descriptor that it came from. Descriptors are reused, so the monitor is read dry before a new peer is entered:
 * any later disconnect on that descriptor is then its own. By that time all its frames are queued in the socket, and
 * the peer is `leaving` until they have been read.
 */
#include "dispatcher/router.h"

#include <czmq.h>
#include <netinet/tcp.h>

#include "base/list.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/pack.h"
#include "dispatcher/outbox.h"
#include "link/bell.h"
#include "wire/run.h"

enum {
    FRAMES_PER_READ = 64,
    BYTES_PER_READ = 512 * 1024,
    CONGESTED_ABOVE = 2 * 1024 * 1024,
    RELIEVED_AT = CONGESTED_ABOVE / 2,
    UNREAD_REPLIES_LIMIT = 8 * 1024 * 1024,
};

struct peer {
    list_t link;
    list_t unflushed_link;
    list_t congested_link;
    list_t leaving_link;
    router_t *router;
    void *client;
    outbox_t outbox;
    uint32_t frames_sent;
    bell_t *bell;
    const home_t *bell_home;
    uint64_t bell_number;
    uint64_t number;
    int fd;
    int pid;
    bool is_cut_off;
    size_t cut_off_above; /* while it is congested */
    uint64_t last_frame;  /* while it is leaving: the count of all frames when it was last heard of */
    slice_t id;
    char id_bytes[];
};

struct router {
    port_t port;
    bool is_tcp;
    bool dials;
    dial_stage_t dial_stage;
    int wake_fd;
    router_handler_t handler;
    zhashx_t *peers_by_id;
    list_t peers;
    list_t unflushed;
    list_t congested;
    list_t leaving;
    buffer_t is_open; /* a flag for each descriptor */
    uint64_t frames_read;
    bool may_have_frames;
    bool may_have_events;
    bool has_sent;
    bool is_paused;
};

/* Counts across routers, so that a number outlasts its router too. */
static uint64_t peers_made;

static size_t hash_id(const void *key)
{
    const slice_t *id = key;
    size_t hash = 0;
    for (size_t i = 0; i < id->size; i++)
        hash = hash * 257 + (unsigned char)id->data[i];
    return hash;
}

static int compare_ids(const void *a, const void *b)
{
    return !slice_equals(*(const slice_t *)a, *(const slice_t *)b);
}

static slice_t slice_of_frame(zmq_msg_t *frame)
{
    return (slice_t){zmq_msg_data(frame), zmq_msg_size(frame)};
}

static bool receive(void *socket, zmq_msg_t *frame)
{
    while (zmq_msg_recv(frame, socket, ZMQ_DONTWAIT) < 0)
        if (errno != EINTR)
            return false;
    return true;
}

static void mark_leaving(router_t *self, peer_t *peer)
{
    peer->last_frame = self->frames_read;
    list_append(&self->leaving, &peer->leaving_link);
    self->may_have_frames = true;
}

static void note_dial_event(router_t *self, uint16_t event, uint32_t fd)
{
    peer_t *peer = LIST_FRONT(&self->peers, peer_t, link);
    if (!peer)
        return;
    if (event == ZMQ_EVENT_CONNECTED) {
        self->dial_stage = DIAL_CONNECTED;
        peer->fd = (int)fd;
    } else if (event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED) {
        self->dial_stage = DIAL_SECURED;
    } else {
        mark_leaving(self, peer);
    }
}

static void note_event(router_t *self, uint16_t event, uint32_t fd)
{
    while (self->is_open.size <= fd && !self->is_open.failed)
        buffer_append(&self->is_open, "", 1);
    if (fd < self->is_open.size)
        self->is_open.data[fd] = (char)(event == ZMQ_EVENT_ACCEPTED);
    if (event == ZMQ_EVENT_DISCONNECTED)
        LIST_EACH (peer_t, peer, &self->peers, link)
            if (peer->fd == (int)fd)
                mark_leaving(self, peer);
}

/* An event is two frames: its number and descriptor, then an address. */
static void read_events(router_t *self)
{
    zmq_msg_t frame;
    zmq_msg_init(&frame);
    while (receive(self->port.monitor, &frame)) {
        uint16_t event;
        uint32_t fd;
        if (!zmq_msg_more(&frame) || zmq_msg_size(&frame) != sizeof event + sizeof fd)
            continue;
        memcpy(&event, zmq_msg_data(&frame), sizeof event);
        memcpy(&fd, (const char *)zmq_msg_data(&frame) + sizeof event, sizeof fd);
        (self->dials ? note_dial_event : note_event)(self, event, fd);
    }
    zmq_msg_close(&frame);
    self->may_have_events = false;
}

/* ZeroMQ cannot drop one peer of a ROUTER, but it notices when the peer's socket is shut down. */
void peer_drop(peer_t *peer)
{
    peer->is_cut_off = true;
    read_events(peer->router);
    struct ucred credentials;
    socklen_t size = sizeof credentials;
    if (!list_is_linked(&peer->leaving_link) &&
        getsockopt(peer->fd, SOL_SOCKET, SO_PEERCRED, &credentials, &size) == 0 && credentials.pid == peer->pid)
        shutdown(peer->fd, SHUT_RDWR);
}

static void cut_off(peer_t *peer, const char *reason)
{
    if (peer->router->is_tcp)
        log_warning("disconnecting another host: %s", reason);
    else
        log_warning("disconnecting process %d: %s", peer->pid, reason);
    peer_drop(peer);
}

int64_t peer_silence_ms(const peer_t *peer)
{
    struct tcp_info info;
    socklen_t size = sizeof info;
    return getsockopt(peer->fd, IPPROTO_TCP, TCP_INFO, &info, &size) == 0 ? info.tcpi_last_data_recv : NEVER;
}

zjms_err_t peer_open_bell(peer_t *peer, const home_t *home, uint64_t *number_p)
{
    peer->bell_home = home;
    zjms_err_t err = peer->bell ? ZJMS_OK : bell_create(home, peer->frames_sent, &peer->bell_number, &peer->bell);
    *number_p = peer->bell_number;
    return err;
}

static void send_outbox(router_t *self, peer_t *peer)
{
    zmq_msg_t frame;
    if (peer->is_cut_off || list_is_linked(&peer->leaving_link))
        buffer_free(&peer->outbox.buffer);
    if (peer->outbox.buffer.size == 0 && !peer->outbox.buffer.failed)
        return;
    if (peer->bell && !peer->outbox.buffer.failed && bell_ring(peer->bell, buffer_slice(&peer->outbox.buffer))) {
        buffer_clear(&peer->outbox.buffer);
        return;
    }
    peer->frames_sent++;
    if (!outbox_take_frame(&peer->outbox, &frame)) {
        cut_off(peer, "there is no memory for what it is owed");
        return;
    }
    self->has_sent = true;
    /* With no high-water mark, the only failure is that the peer has gone. */
    if (zmq_send(self->port.socket, peer->id.data, peer->id.size, ZMQ_SNDMORE | ZMQ_DONTWAIT) < 0 ||
        zmq_msg_send(&frame, self->port.socket, ZMQ_DONTWAIT) < 0) {
        zmq_msg_close(&frame);
        mark_leaving(self, peer);
    }
}

bool peer_has_unflushed(const peer_t *peer)
{
    return list_is_linked(&peer->unflushed_link);
}

buffer_t *peer_outbox(peer_t *peer)
{
    router_t *self = peer->router;
    if (peer->outbox.buffer.size >= RUN_BATCH_SIZE)
        send_outbox(self, peer);
    if (!list_is_linked(&peer->unflushed_link))
        list_append(&self->unflushed, &peer->unflushed_link);
    return &peer->outbox.buffer;
}

static void check_congestion(router_t *self, peer_t *peer)
{
    size_t size = outbox_size(&peer->outbox);
    if (size <= CONGESTED_ABOVE || list_is_linked(&peer->congested_link))
        return;
    /* Another host may only be behind a slow link, and if it is dead its silence shows that. */
    peer->cut_off_above = self->is_tcp ? SIZE_MAX : size + UNREAD_REPLIES_LIMIT;
    list_append(&self->congested, &peer->congested_link);
    self->handler.congested(self->handler.user, peer->client, true);
}

static void relieve_congestion(router_t *self)
{
    LIST_EACH (peer_t, peer, &self->congested, congested_link) {
        if (outbox_size(&peer->outbox) > RELIEVED_AT)
            continue;
        list_remove(&peer->congested_link);
        self->handler.congested(self->handler.user, peer->client, false);
    }
}

void router_flush(router_t *self)
{
    for (peer_t *peer; (peer = LIST_FRONT(&self->unflushed, peer_t, unflushed_link));) {
        list_remove(&peer->unflushed_link);
        send_outbox(self, peer);
        check_congestion(self, peer);
    }
}

static peer_t *make_peer(router_t *self, slice_t id, int fd)
{
    peer_t *peer = calloc(1, sizeof *peer + id.size);
    if (!peer || !outbox_init(&peer->outbox, self->wake_fd)) {
        free(peer);
        return NULL;
    }
    peer->router = self;
    peer->fd = fd;
    peer->number = ++peers_made;
    peer->id = (slice_t){memcpy(peer->id_bytes, id.data, id.size), id.size};
    list_append(&self->peers, &peer->link);
    zhashx_insert(self->peers_by_id, &peer->id, peer);
    return peer;
}

/* NULL for one that has not spoken ZeroMQ's present protocol: such frames name no descriptor. */
static peer_t *add_peer(router_t *self, slice_t id, zmq_msg_t *first_frame)
{
    read_events(self);
    int fd = zmq_msg_get(first_frame, ZMQ_SRCFD);
    peer_t *peer = fd < 0 || self->dials ? NULL : make_peer(self, id, fd);
    if (!peer)
        return NULL;
    const char *address = zmq_msg_gets(first_frame, "Peer-Address"); /* over ipc it ends in :uid:gid:pid */
    const char *pid = address && !self->is_tcp ? strrchr(address, ':') : NULL;
    peer->pid = pid ? (int)strtol(pid + 1, NULL, 10) : 0;
    if ((size_t)fd < self->is_open.size && !self->is_open.data[fd])
        mark_leaving(self, peer);
    peer->client = self->handler.connected(self->handler.user, peer, peer->pid);
    return peer;
}

peer_t *router_dialled_peer(router_t *self, void *client)
{
    peer_t *peer = make_peer(self, slice_of(PORT_DIALLED_ID), -1);
    if (peer)
        peer->client = client;
    return peer;
}

dial_stage_t router_dial_stage(const router_t *self)
{
    return self->dial_stage;
}

static void remove_peer(router_t *self, peer_t *peer)
{
    zhashx_delete(self->peers_by_id, &peer->id);
    list_remove(&peer->link);
    list_remove(&peer->unflushed_link);
    list_remove(&peer->congested_link);
    list_remove(&peer->leaving_link);
    outbox_free(&peer->outbox);
    if (peer->bell)
        bell_remove(peer->bell_home, peer->bell_number);
    bell_close(&peer->bell);
    free(peer);
}

static void refuse_nonsense(peer_t *peer)
{
    buffer_t *out = peer_outbox(peer);
    command_pack(out, VERB_REFUSED, 0, 4);
    pack_uint(out, ZJMS_EPROTOCOL);
    pack_text(out, "a frame held something other than commands, and the rest of it was ignored; see zjms-protocol(7)");
    pack_nil(out);
    pack_uint(out, 0);
}

static void handle_frame(router_t *self, peer_t *peer, slice_t bytes)
{
    if (list_is_linked(&peer->leaving_link))
        peer->last_frame = self->frames_read;
    for (scan_t frame = scan_of(bytes); scan_more(&frame) && !peer->is_cut_off;) {
        command_t command;
        if (list_is_linked(&peer->congested_link) && outbox_size(&peer->outbox) > peer->cut_off_above) {
            cut_off(peer, "it keeps asking but does not read the answers");
        } else if (command_scan(&frame, &command)) {
            self->handler.command(self->handler.user, peer, peer->client, &command);
        } else {
            refuse_nonsense(peer);
            scan_fail(&frame);
        }
        check_congestion(self, peer);
    }
}

static void read_frames(router_t *self)
{
    zmq_msg_t id, frame;
    zmq_msg_init(&id);
    zmq_msg_init(&frame);
    for (size_t count = 0, bytes = 0; count < FRAMES_PER_READ && bytes < BYTES_PER_READ; count++) {
        if (!receive(self->port.socket, &id)) {
            self->may_have_frames = self->has_sent = false;
            break;
        }
        self->frames_read++;
        slice_t key = slice_of_frame(&id);
        peer_t *peer = zhashx_lookup(self->peers_by_id, &key);
        for (bool more = true; more && receive(self->port.socket, &frame); more = zmq_msg_more(&frame)) {
            bytes += zmq_msg_size(&frame);
            if (peer || (peer = add_peer(self, key, &frame)))
                handle_frame(self, peer, slice_of_frame(&frame));
        }
    }
    zmq_msg_close(&id);
    zmq_msg_close(&frame);
}

/* A busy socket never runs dry, but it takes from its peers in turn: one that has missed several turns has no more. */
static bool has_left(const router_t *self, const peer_t *peer)
{
    return !self->may_have_frames || self->frames_read - peer->last_frame > 4 * (self->is_open.size + FRAMES_PER_READ);
}

void router_pause(router_t *self, bool paused)
{
    self->is_paused = paused;
}

bool router_read(router_t *self)
{
    uint64_t frames_before = self->frames_read;
    if (self->may_have_events)
        read_events(self);
    relieve_congestion(self);
    if (self->may_have_frames && !self->is_paused)
        read_frames(self);
    bool any_left = false;
    LIST_EACH (peer_t, peer, &self->leaving, leaving_link) {
        if (!has_left(self, peer))
            continue;
        self->handler.disconnected(self->handler.user, peer->client);
        remove_peer(self, peer);
        any_left = true;
    }
    return any_left || self->frames_read != frames_before;
}

bool router_has_work(router_t *self)
{
    if (self->has_sent && !self->may_have_frames) {
        self->has_sent = false;
        self->may_have_frames = (port_option(self->port.socket, ZMQ_EVENTS) & ZMQ_POLLIN) != 0;
    }
    LIST_EACH (peer_t, peer, &self->congested, congested_link) {
        outbox_wake_at(&peer->outbox, RELIEVED_AT);
        if (outbox_size(&peer->outbox) <= RELIEVED_AT)
            return true;
    }
    return (self->may_have_frames && !self->is_paused) || self->may_have_events || !list_is_empty(&self->unflushed);
}

int router_fd(const router_t *self, router_source_t source)
{
    return port_option(source == ROUTER_FRAMES ? self->port.socket : self->port.monitor, ZMQ_FD);
}

void router_signal(router_t *self, router_source_t source)
{
    *(source == ROUTER_FRAMES ? &self->may_have_frames : &self->may_have_events) = true;
}

uint64_t peer_number(const peer_t *peer)
{
    return peer->number;
}

peer_t *router_find(router_t *self, uint64_t number)
{
    LIST_EACH (peer_t, peer, &self->peers, link)
        if (peer->number == number)
            return peer;
    return NULL;
}

size_t router_peer_count(const router_t *self)
{
    return zhashx_size(self->peers_by_id);
}

zjms_err_t router_new(const port_config_t *config, int wake_fd, const router_handler_t *handler, router_t **self_p)
{
    router_t *self = *self_p = calloc(1, sizeof *self);
    if (!self)
        return error_no_memory();
    *self = (router_t){.wake_fd = wake_fd, .handler = *handler, .may_have_frames = true, .may_have_events = true};
    list_init(&self->peers);
    list_init(&self->unflushed);
    list_init(&self->congested);
    list_init(&self->leaving);
    self->peers_by_id = zhashx_new();
    zhashx_set_key_hasher(self->peers_by_id, hash_id);
    zhashx_set_key_comparator(self->peers_by_id, compare_ids);
    zhashx_set_key_duplicator(self->peers_by_id, NULL);
    zhashx_set_key_destructor(self->peers_by_id, NULL);
    self->is_tcp = config->key != NULL;
    self->dials = config->dials;
    zjms_err_t err = port_open(&self->port, config);
    if (err != ZJMS_OK)
        router_destroy(self_p);
    return err;
}

void router_destroy(router_t **self_p)
{
    router_t *self = *self_p;
    if (!self)
        return;
    LIST_EACH (peer_t, peer, &self->peers, link)
        remove_peer(self, peer);
    zhashx_destroy(&self->peers_by_id);
    port_close(&self->port);
    buffer_free(&self->is_open);
    free(self);
    *self_p = NULL;
}
