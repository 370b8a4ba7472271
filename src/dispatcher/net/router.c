/*
 * A ROUTER does not report disconnections, so this file works them out. The socket's monitor reports each accept and
 * disconnect by descriptor, and each frame names the descriptor that it came from.
 *
 * Descriptors are reused, so all monitor events are handled before a new peer is added. Any later disconnect on that
 * descriptor is then that peer's, and it is `leaving` until its frames are read. If its queue was full, libzmq passes
 * on the last frame just after the disconnect. Over tcp that frame is dropped, or it would pass for the first frame of
 * the descriptor's next connection, which would then be closed for it.
 */
#include "dispatcher/net/router_state.h"

#include "base/numbers.h"
#include "link/io/socket.h"

enum { FRAMES_PER_READ = 64, BYTES_PER_READ = 512 * 1024, DRAWN_ID_SIZE = 5 };

typedef struct {
    bool is_open;
    bool has_former_peer;
    char former_id[DRAWN_ID_SIZE]; /* of the last peer that was removed */
} descriptor_t;

static size_t descriptor_count(const router_t *self)
{
    return self->descriptors.size / sizeof(descriptor_t);
}

/* NULL if no event has named it. */
static descriptor_t *descriptor_at(const router_t *self, size_t fd)
{
    return fd < descriptor_count(self) ? (descriptor_t *)(void *)self->descriptors.data + fd : NULL;
}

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

static bool receive(void *socket, zmq_msg_t *frame)
{
    while (zmq_msg_recv(frame, socket, ZMQ_DONTWAIT) < 0)
        if (errno != EINTR)
            return false;
    return true;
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
        peer_mark_leaving(peer);
    }
}

static void note_event(router_t *self, uint16_t event, uint32_t fd)
{
    while (descriptor_count(self) <= fd && !self->descriptors.failed)
        buffer_append(&self->descriptors, &(descriptor_t){0}, sizeof(descriptor_t));
    descriptor_t *descriptor = descriptor_at(self, fd);
    if (descriptor)
        descriptor->is_open = event == ZMQ_EVENT_ACCEPTED;
    if (event == ZMQ_EVENT_DISCONNECTED)
        LIST_EACH (peer_t, peer, &self->by_descriptor[fd % DESCRIPTOR_BUCKETS], descriptor_link)
            if (peer->fd == (int)fd)
                peer_mark_leaving(peer);
}

void router_read_events(router_t *self)
{
    zmq_msg_t frame;
    zmq_msg_init(&frame);
    for (socket_event_t event; receive(self->port.monitor, &frame);)
        if (frame_read_event(&frame, &event))
            (self->dials ? note_dial_event : note_event)(self, event.type, (uint32_t)event.value);
    zmq_msg_close(&frame);
    self->may_have_events = false;
}

void router_flush(router_t *self)
{
    for (peer_t *peer; (peer = LIST_FRONT(&self->unflushed, peer_t, unflushed_link));)
        peer_flush(peer);
}

static void note_removal(router_t *self, const peer_t *peer)
{
    descriptor_t *descriptor = descriptor_at(self, (size_t)peer->fd);
    /* libzmq draws such an id for each connection, so it cannot return with a later one. */
    if (descriptor && self->is_tcp && peer->id.size == DRAWN_ID_SIZE && peer->id.data[0] == 0) {
        descriptor->has_former_peer = true;
        memcpy(descriptor->former_id, peer->id.data, DRAWN_ID_SIZE);
    }
}

/* Returns NULL for a peer that has been removed, or whose old ZMTP version names no descriptor in its frames. */
static peer_t *add_peer(router_t *self, slice_t id, zmq_msg_t *first_frame)
{
    router_read_events(self);
    int fd = zmq_msg_get(first_frame, ZMQ_SRCFD);
    const descriptor_t *descriptor = descriptor_at(self, (size_t)fd);
    if (descriptor && descriptor->has_former_peer && slice_equals(id, (slice_t){descriptor->former_id, DRAWN_ID_SIZE}))
        return NULL;
    peer_t *peer = fd < 0 || self->dials ? NULL : peer_new(self, id, fd);
    if (!peer)
        return NULL;
    list_append(&self->by_descriptor[fd % DESCRIPTOR_BUCKETS], &peer->descriptor_link);
    const char *address = zmq_msg_gets(first_frame, "Peer-Address"); /* over ipc it ends in :uid:gid:pid */
    const char *pid = address && !self->is_tcp ? strrchr(address, ':') : NULL;
    peer->pid = pid ? (int)strtol(pid + 1, NULL, 10) : 0;
    if (descriptor && !descriptor->is_open)
        peer_mark_leaving(peer);
    peer->client = self->handler.connected(self->handler.user, peer, peer->pid);
    return peer;
}

peer_t *router_dialled_peer(router_t *self, void *client)
{
    peer_t *peer = peer_new(self, slice_of(PORT_DIALLED_ID), -1);
    if (peer)
        peer->client = client;
    return peer;
}

dial_stage_t router_dial_stage(const router_t *self)
{
    return self->dial_stage;
}

static void read_frames(router_t *self)
{
    zmq_msg_t id, frame;
    zmq_msg_init(&id);
    zmq_msg_init(&frame);
    int64_t until_ns = router_step_end(self);
    for (size_t count = 0, bytes = 0; count < FRAMES_PER_READ && bytes < BYTES_PER_READ; count++) {
        if (count > 0 && step_is_over(until_ns))
            break;
        if (!receive(self->port.socket, &id)) {
            self->may_have_frames = self->has_sent = false;
            break;
        }
        self->frames_read++;
        slice_t key = frame_bytes(&id);
        peer_t *peer = zhashx_lookup(self->peers_by_id, &key);
        for (bool more = true; more && receive(self->port.socket, &frame); more = zmq_msg_more(&frame)) {
            bytes += zmq_msg_size(&frame);
            if (peer || (peer = add_peer(self, key, &frame)))
                peer_receive(peer, frame_bytes(&frame), zmq_msg_more(&frame));
        }
    }
    zmq_msg_close(&id);
    zmq_msg_close(&frame);
}

static bool read_rings(router_t *self)
{
    ring_events_t events;
    ring_poller_wait(self->rings, 0, &events);
    self->may_have_ring_frames = events.count < 0 || events.count == RING_EVENTS_AT_ONCE;
    ring_poller_handle(self->rings, &events);
    return events.count > 0;
}

/* A busy socket is never empty, but it reads its peers in turn. A peer that misses several turns has no frames left. */
static bool has_left(const router_t *self, const peer_t *peer)
{
    if (peer_is_deferring(peer))
        return false;
    return !self->may_have_frames ||
           self->frames_read - peer->last_frame > 4 * (descriptor_count(self) + FRAMES_PER_READ);
}

void router_pause(router_t *self, bool paused)
{
    self->is_paused = paused;
}

static bool remove_those_who_left(router_t *self)
{
    bool any_left = false;
    int64_t until_ns = list_is_empty(&self->leaving) ? NEVER : router_step_end(self);
    self->has_more_to_remove = false;
    LIST_EACH (peer_t, peer, &self->leaving, leaving_link) {
        if (!has_left(self, peer))
            continue;
        if ((self->has_more_to_remove = any_left && step_is_over(until_ns)))
            break;
        ring_input_read(peer->ring_input);
        self->handler.disconnected(self->handler.user, peer->client);
        note_removal(self, peer);
        peer_free(peer);
        any_left = true;
    }
    return any_left;
}

static bool has_deferred_work(const router_t *self)
{
    return !self->is_paused && !list_is_empty(&self->deferring);
}

bool router_read(router_t *self)
{
    uint64_t frames_before = self->frames_read;
    if (self->may_have_events)
        router_read_events(self);
    LIST_EACH (peer_t, peer, &self->congested, congested_link)
        peer_end_congestion(peer);
    bool resumes = has_deferred_work(self);
    if (resumes)
        peer_resume(LIST_FRONT(&self->deferring, peer_t, deferring_link));
    if (self->may_have_frames && !self->is_paused)
        read_frames(self);
    bool has_read_rings = self->may_have_ring_frames && !self->is_paused && read_rings(self);
    return remove_those_who_left(self) || resumes || has_read_rings || self->frames_read != frames_before;
}

bool router_has_work(router_t *self)
{
    if (self->has_sent && !self->may_have_frames) {
        self->has_sent = false;
        self->may_have_frames = (port_option(self->port.socket, ZMQ_EVENTS) & ZMQ_POLLIN) != 0;
    }
    LIST_EACH (peer_t, peer, &self->congested, congested_link)
        if (peer_watch_congestion(peer))
            return true;
    return ((self->may_have_frames || self->may_have_ring_frames) && !self->is_paused) || self->may_have_events ||
           !list_is_empty(&self->unflushed) || self->has_more_to_remove || has_deferred_work(self);
}

int router_fd(const router_t *self, router_source_t source)
{
    if (source == ROUTER_RINGS)
        return self->rings ? ring_poller_fd(self->rings) : -1;
    return port_option(source == ROUTER_FRAMES ? self->port.socket : self->port.monitor, ZMQ_FD);
}

void router_signal(router_t *self, router_source_t source)
{
    self->may_have_frames |= source == ROUTER_FRAMES;
    self->may_have_events |= source == ROUTER_EVENTS;
    self->may_have_ring_frames |= source == ROUTER_RINGS;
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
    list_init(&self->deferring);
    for (size_t i = 0; i < DESCRIPTOR_BUCKETS; i++)
        list_init(&self->by_descriptor[i]);
    self->peers_by_id = zhashx_new();
    zhashx_set_key_hasher(self->peers_by_id, hash_id);
    zhashx_set_key_comparator(self->peers_by_id, compare_ids);
    zhashx_set_key_duplicator(self->peers_by_id, NULL);
    zhashx_set_key_destructor(self->peers_by_id, NULL);
    self->is_tcp = config->key != NULL;
    self->rings = self->is_tcp ? NULL : ring_poller_new();
    self->dials = config->dials;
    self->is_client_port = config->is_client_port;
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
        peer_free(peer);
    ring_poller_destroy(&self->rings);
    zhashx_destroy(&self->peers_by_id);
    port_close(&self->port);
    buffer_free(&self->descriptors);
    free(self);
    *self_p = NULL;
}
