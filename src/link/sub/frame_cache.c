#include "link/sub/frame_cache.h"

#include <stdlib.h>

#include "base/fork.h"
#include "base/list.h"
#include "message/block.h"

enum { MOST_SPARE_SIZE = 8 << 20, MOST_TRIED = 16, CAPACITY_STEP = 1024 };

typedef struct {
    list_t link;
    frame_cache_t *cache;
    size_t capacity;
    char bytes[];
} chunk_t;

struct frame_cache {
    block_t life; /* the owner and each frame hold a reference */
    unsigned fork_epoch;

    pthread_mutex_t mutex; /* guards the rest */
    bool is_closed;
    list_t spare; /* oldest first */
    size_t spare_size;
};

static void free_cache(block_t *life)
{
    frame_cache_t *self = CONTAINER_OF(life, frame_cache_t, life);
    pthread_mutex_destroy(&self->mutex);
    free(self);
}

frame_cache_t *frame_cache_new(void)
{
    frame_cache_t *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    block_init(&self->life, free_cache);
    self->fork_epoch = fork_epoch();
    pthread_mutex_init(&self->mutex, NULL);
    list_init(&self->spare);
    return self;
}

static chunk_t *take(frame_cache_t *self, chunk_t *chunk)
{
    list_remove(&chunk->link);
    self->spare_size -= chunk->capacity;
    return chunk;
}

static void shrink_to(frame_cache_t *self, size_t most_size)
{
    LIST_EACH (chunk_t, chunk, &self->spare, link) {
        if (self->spare_size <= most_size)
            return;
        free(take(self, chunk));
    }
}

void frame_cache_destroy(frame_cache_t **self_p)
{
    frame_cache_t *self = *self_p;
    *self_p = NULL;
    if (!self)
        return;
    pthread_mutex_lock(&self->mutex);
    self->is_closed = true;
    shrink_to(self, 0);
    pthread_mutex_unlock(&self->mutex);
    block_release(&self->life);
}

static void free_frame(void *data, void *hint)
{
    (void)data;
    chunk_t *chunk = hint;
    frame_cache_t *self = chunk->cache;
    /* In a child, the mutex may be held by a thread that is not there. */
    if (fork_happened_since(self->fork_epoch)) {
        free(chunk);
        return;
    }
    pthread_mutex_lock(&self->mutex);
    if (self->is_closed) {
        free(chunk);
    } else {
        shrink_to(self, chunk->capacity < MOST_SPARE_SIZE ? MOST_SPARE_SIZE - chunk->capacity : 0);
        list_append(&self->spare, &chunk->link);
        self->spare_size += chunk->capacity;
    }
    pthread_mutex_unlock(&self->mutex);
    block_release(&self->life);
}

/* The application may keep a message for long, so its chunk must not be much larger than it needs. */
static chunk_t *take_spare(frame_cache_t *self, size_t size)
{
    chunk_t *found = NULL;
    pthread_mutex_lock(&self->mutex);
    list_t *link = self->spare.previous;
    for (int tried = 0; !found && link != &self->spare && tried < MOST_TRIED; tried++, link = link->previous) {
        chunk_t *chunk = CONTAINER_OF(link, chunk_t, link);
        if (chunk->capacity >= size && chunk->capacity <= size + size / 4 + CAPACITY_STEP)
            found = chunk;
    }
    if (found)
        take(self, found);
    pthread_mutex_unlock(&self->mutex);
    return found;
}

bool frame_cache_allocate(frame_cache_t *self, size_t size, zmq_msg_t *frame)
{
    chunk_t *chunk = take_spare(self, size);
    if (!chunk) {
        size_t capacity = (size / CAPACITY_STEP + 1) * CAPACITY_STEP;
        chunk = malloc(sizeof *chunk + capacity);
        if (!chunk)
            return false;
        *chunk = (chunk_t){.cache = self, .capacity = capacity};
    }
    if (zmq_msg_init_data(frame, chunk->bytes, size, free_frame, chunk) != 0) {
        free(chunk);
        return false;
    }
    block_retain(&self->life);
    return true;
}
