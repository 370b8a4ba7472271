#include "link/uplink/uplink_state.h"

/* libzmq must not dial again by itself, but turning that off would also discard replies that have arrived. */
enum { NO_RECONNECT_MS = 1 << 29 };

void uplink_go_down(uplink_t *self, zjms_err_t err)
{
    bool was_up = self->is_up;
    error_save(&self->trouble, err);
    reactor_start_timer(self->reactor, &self->redial, self->ops->note_failure(self));
    self->is_up = false;
    self->failures++;
    self->heartbeat_timeout_ms = 0;
    reactor_stop_timer(&self->drop);
    frame_writer_discard(&self->writer);
    socket_close(&self->socket);
    if (was_up)
        self->handlers.on_down(self->user);
    else if (self->is_rejected)
        self->handlers.on_rejected(self->user);
}

void uplink_go_up(uplink_t *self)
{
    frame_writer_discard(&self->writer);
    self->is_up = true;
    self->handlers.on_up(self->user);
}

static void on_frame(void *uplink, zmq_msg_t *frame)
{
    uplink_t *self = uplink;
    slice_t bytes;
    block_t *block = frame_into_block(frame, &bytes);
    if (!block) {
        /* A frame is lost for lack of memory, and reconnecting is the only safe way to recover. */
        uplink_go_down(self, error_no_memory());
        return;
    }
    if (self->ops->note_frame)
        self->ops->note_frame(self);
    self->handlers.on_frame(self->user, bytes, block);
    block_release(block);
}

zjms_err_t uplink_open_socket(uplink_t *self, int events, socket_event_fn *on_event)
{
    zjms_err_t err = socket_open(self->reactor, ZMQ_DEALER, on_frame, self, &self->socket);
    if (err != ZJMS_OK)
        return err;
    socket_set_option(self->socket, ZMQ_RECONNECT_IVL, NO_RECONNECT_MS);
    socket_add_watchers(self->socket, self->watchers);
    return socket_monitor(self->socket, events, on_event, self);
}

static void dial(void *uplink)
{
    uplink_t *self = uplink;
    self->ops->dial(self);
}

static void drop(void *uplink)
{
    uplink_t *self = uplink;
    uplink_go_down(self, error_restore(&self->trouble));
}

static void send_frame(void *uplink, zmq_msg_t *frame)
{
    uplink_t *self = uplink;
    if (self->is_up && !reactor_timer_is_running(&self->drop))
        self->ops->send(self, frame);
}

void uplink_start(uplink_t *self, const uplink_ops_t *ops, reactor_t *reactor, const uplink_handlers_t *handlers,
                  void *user)
{
    *self = (uplink_t){.ops = ops,
                       .reactor = reactor,
                       .handlers = *handlers,
                       .user = user,
                       .redial = {.fire = dial, .user = self},
                       .drop = {.fire = drop, .user = self}};
    frame_writer_init(&self->writer, reactor, send_frame, self);
    dial(self);
}

void uplink_destroy(uplink_t **self_p)
{
    uplink_t *self = *self_p;
    if (!self)
        return;
    inherited_uplink_clear(&self->descriptor);
    reactor_stop_timer(&self->redial);
    reactor_stop_timer(&self->drop);
    frame_writer_discard(&self->writer);
    socket_close(&self->socket);
    self->ops->free(self);
    *self_p = NULL;
}

void uplink_note_accepted(uplink_t *self, int64_t heartbeat_timeout_ms)
{
    self->failures = 0;
    self->heartbeat_timeout_ms = heartbeat_timeout_ms;
    self->trouble.code = ZJMS_OK;
    if (self->ops->note_accepted)
        self->ops->note_accepted(self);
}

void uplink_drop(uplink_t *self, zjms_err_t err)
{
    error_save(&self->trouble, err);
    reactor_start_timer(self->reactor, &self->drop, 0);
}

zjms_err_t uplink_trouble(const uplink_t *self)
{
    return self->trouble.code == ZJMS_OK ? ZJMS_OK : error_restore(&self->trouble);
}

bool uplink_is_up(const uplink_t *self)
{
    return self->is_up;
}

bool uplink_is_rejected(const uplink_t *self)
{
    return self->is_rejected;
}

frame_writer_t *uplink_writer(uplink_t *self)
{
    return &self->writer;
}

reactor_socket_t *uplink_socket(uplink_t *self)
{
    return self->socket;
}

void uplink_add_watchers(uplink_t *self, int change)
{
    self->watchers += change;
    if (self->socket)
        socket_add_watchers(self->socket, change);
}
