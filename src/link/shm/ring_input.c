#include "link/shm/ring_input.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "link/shm/segment.h"

#define WATCHED_DESCRIPTOR UINT32_MAX

/* An event names an index, since it may outlast its input. It then only causes a needless look at another ring. */
struct ring_poller {
    int fd;
    ring_input_t **inputs;
    uint32_t capacity;
};

struct ring_input {
    ring_reader_t reader;
    ring_poller_t *poller; /* NULL once it is closed */
    uint32_t index;
    bool is_being_read;
};

ring_poller_t *ring_poller_new(void)
{
    ring_poller_t *self = calloc(1, sizeof *self);
    if (!self || (self->fd = epoll_create1(EPOLL_CLOEXEC)) >= 0)
        return self;
    free(self);
    return NULL;
}

void ring_poller_destroy(ring_poller_t **self_p)
{
    ring_poller_t *self = *self_p;
    *self_p = NULL;
    if (!self)
        return;
    close(self->fd);
    free((void *)self->inputs);
    free(self);
}

int ring_poller_fd(const ring_poller_t *self)
{
    return self->fd;
}

static bool watch(ring_poller_t *self, int fd, uint32_t events, uint32_t index)
{
    return epoll_ctl(self->fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = events, .data.u32 = index}) == 0;
}

bool ring_poller_watch(ring_poller_t *self, int fd, uint32_t events)
{
    return watch(self, fd, events, WATCHED_DESCRIPTOR);
}

void ring_poller_wait(const ring_poller_t *self, int timeout_ms, ring_events_t *events)
{
    events->count = epoll_wait(self->fd, events->events, RING_EVENTS_AT_ONCE, timeout_ms);
}

bool ring_poller_handle(ring_poller_t *self, const ring_events_t *events)
{
    bool has_other = false;
    for (int i = 0; i < events->count; i++) {
        uint32_t index = events->events[i].data.u32;
        if (index == WATCHED_DESCRIPTOR)
            has_other = true;
        else
            ring_input_read(self->inputs[index]);
    }
    return has_other;
}

static bool find_free_index(ring_poller_t *self, uint32_t *index)
{
    for (*index = 0; *index < self->capacity; ++*index)
        if (!self->inputs[*index])
            return true;
    uint32_t capacity = 2 * self->capacity + 1;
    ring_input_t **inputs = (ring_input_t **)realloc((void *)self->inputs, capacity * sizeof(ring_input_t *));
    if (!inputs)
        return false;
    self->inputs = inputs;
    while (self->capacity < capacity)
        inputs[self->capacity++] = NULL;
    return true;
}

static void free_input(ring_input_t *self)
{
    if (self->reader.ring)
        munmap(self->reader.ring, sizeof(ring_t));
    free(self);
}

ring_input_t *ring_input_open(ring_poller_t *poller, const int fds[RING_FDS], uint32_t socket_frames,
                              ring_frame_fn *on_frame, void *user)
{
    ring_input_t *self = poller ? malloc(sizeof *self) : NULL;
    if (!self)
        return NULL;
    ring_t *ring = segment_map(fds[RING_FD_SEGMENT], sizeof(ring_t), true);
    *self = (ring_input_t){.reader = {ring, on_frame, user, socket_frames, 0, 0}, .poller = poller};
    /* The events are edge-triggered, so nobody has to read the eventfd. */
    if (!ring || !segment_reserve(fds[RING_FD_SEGMENT], 0, sizeof(ring_t)) || !find_free_index(poller, &self->index) ||
        !watch(poller, fds[RING_FD_WAKE], EPOLLIN | EPOLLET, self->index)) {
        free_input(self);
        return NULL;
    }
    poller->inputs[self->index] = self;
    ring_set_open(&self->reader, true);
    return self;
}

static void run(ring_input_t *self, void (*step)(ring_reader_t *reader))
{
    if (!self || self->is_being_read)
        return;
    self->is_being_read = true;
    step(&self->reader);
    self->is_being_read = false;
    if (!self->poller)
        free_input(self);
}

void ring_input_read(ring_input_t *self)
{
    run(self, ring_read);
}

void ring_input_count_socket_frame(ring_input_t *self)
{
    run(self, ring_count_socket_frame);
}

void ring_input_refuse_more(ring_input_t *self)
{
    if (self)
        ring_set_open(&self->reader, false);
}

void ring_input_close(ring_input_t **self_p)
{
    ring_input_t *self = *self_p;
    *self_p = NULL;
    if (!self)
        return;
    ring_input_refuse_more(self);
    self->reader.on_frame = NULL;
    self->poller->inputs[self->index] = NULL;
    self->poller = NULL;
    if (!self->is_being_read)
        free_input(self);
}
