/* Frames go to the lowest free units, so a publisher keeps reusing the same few, and the others need no memory. */
#include "link/shm/frame_pool.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "base/fork.h"
#include "base/list.h"
#include "link/shm/segment.h"
#include "message/block.h"

enum { UNIT_COUNT = POOL_SIZE / POOL_UNIT_SIZE, FIRST_UNIT = 1 };
enum { STREAMED_SIZE = 4096, CACHE_LINE_SIZE = 64 };

/* The first unit. */
struct pool_view {
    _Atomic uint32_t stamps[UNIT_COUNT]; /* 0 for a unit that holds nothing */
};

_Static_assert(sizeof(pool_view_t) <= (size_t)FIRST_UNIT * POOL_UNIT_SIZE, "the stamps must fit before the frames");

typedef enum { UNIT_UNBACKED, UNIT_IDLE, UNIT_RECENT } unit_memory_t;

struct frame_pool {
    block_t life; /* the owner and each frame hold a reference */
    list_t link;
    int fd;
    pool_view_t *view;
    uint32_t last_stamp;
    uint8_t memory[UNIT_COUNT]; /* unit_memory_t */

    pthread_mutex_t mutex; /* guards the rest */
    bool is_taken[UNIT_COUNT];
    uint16_t lengths[UNIT_COUNT]; /* in units, of the frame that starts there */
};

static pthread_mutex_t pools_mutex = PTHREAD_MUTEX_INITIALIZER;
static list_t pools = {&pools, &pools};

/* A child that does not exec would otherwise keep the memory after its parent has gone. */
static void close_in_child(void)
{
    LIST_EACH (frame_pool_t, pool, &pools, link)
        close(pool->fd);
    list_init(&pools);
}

static fork_hook_t fork_hook = {.mutex = &pools_mutex, .in_child = close_in_child};

static atomic_size_t view_count;

/* A 32-bit process with many publishers must keep most of its addresses for itself. */
static pool_view_t *map(int fd, bool writable)
{
    pool_view_t *view = ++view_count <= SIZE_MAX / 8 / POOL_SIZE ? segment_map(fd, POOL_SIZE, writable) : NULL;
    if (!view)
        view_count--;
    return view;
}

pool_view_t *pool_view_new(int fd)
{
    return map(fd, false);
}

void pool_view_destroy(pool_view_t **self_p)
{
    if (!*self_p)
        return;
    munmap(*self_p, POOL_SIZE);
    view_count--;
    *self_p = NULL;
}

static size_t units_for(size_t size)
{
    return (size + POOL_UNIT_SIZE - 1) / POOL_UNIT_SIZE;
}

bool pool_view_has(const pool_view_t *self, pool_place_t place)
{
    if (!self || place.stamp == 0 || place.size == 0 || place.size > POOL_LARGEST_FRAME || place.unit < FIRST_UNIT ||
        place.unit > UNIT_COUNT - units_for(place.size))
        return false;
    for (size_t i = 0; i < units_for(place.size); i++)
        if (atomic_load_explicit(&self->stamps[place.unit + i], memory_order_acquire) != place.stamp)
            return false;
    return true;
}

bool pool_view_copy(const pool_view_t *self, pool_place_t place, void *out)
{
    memcpy(out, (const char *)self + (size_t)place.unit * POOL_UNIT_SIZE, place.size);
    atomic_thread_fence(memory_order_seq_cst);
    return pool_view_has(self, place);
}

static void free_pool(block_t *life)
{
    frame_pool_t *self = CONTAINER_OF(life, frame_pool_t, life);
    pool_view_destroy(&self->view);
    pthread_mutex_destroy(&self->mutex);
    free(self);
}

frame_pool_t *frame_pool_new(void)
{
    frame_pool_t *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    block_init(&self->life, free_pool);
    pthread_mutex_init(&self->mutex, NULL);
    fork_hook_add(&fork_hook);
    pthread_mutex_lock(&pools_mutex);
    self->fd = segment_create("zjms-pool", POOL_SIZE);
    if (self->fd >= 0)
        list_append(&pools, &self->link);
    pthread_mutex_unlock(&pools_mutex);
    if (self->fd < 0 || !segment_reserve(self->fd, 0, sizeof *self->view) || !(self->view = map(self->fd, true)))
        frame_pool_destroy(&self);
    return self;
}

void frame_pool_destroy(frame_pool_t **self_p)
{
    frame_pool_t *self = *self_p;
    *self_p = NULL;
    if (!self)
        return;
    pthread_mutex_lock(&pools_mutex);
    list_remove(&self->link);
    if (self->fd >= 0)
        close(self->fd);
    pthread_mutex_unlock(&pools_mutex);
    block_release(&self->life);
}

int frame_pool_fd(const frame_pool_t *self)
{
    return self->fd;
}

/* Returns the first of them, or 0. */
static size_t take_units(frame_pool_t *self, size_t count)
{
    bool *const end = self->is_taken + UNIT_COUNT;
    bool *first = self->is_taken + FIRST_UNIT;
    size_t unit = 0;
    pthread_mutex_lock(&self->mutex);
    while (unit == 0 && (first = memchr(first, false, (size_t)(end - first))) && (size_t)(end - first) >= count) {
        bool *obstacle = memrchr(first, true, count);
        if (obstacle) {
            first = obstacle;
            continue;
        }
        memset(first, true, count);
        unit = (size_t)(first - self->is_taken);
        self->lengths[unit] = (uint16_t)count;
    }
    pthread_mutex_unlock(&self->mutex);
    return unit;
}

static size_t unit_at(const frame_pool_t *self, const void *data)
{
    return ((uintptr_t)data - (uintptr_t)self->view) / POOL_UNIT_SIZE;
}

static void free_frame(void *data, void *pool)
{
    frame_pool_t *self = pool;
    size_t unit = unit_at(self, data);
    pthread_mutex_lock(&self->mutex);
    memset(self->is_taken + unit, false, self->lengths[unit]);
    pthread_mutex_unlock(&self->mutex);
    block_release(&self->life);
}

/* Call it before the units change. */
static void set_stamps(frame_pool_t *self, size_t unit, size_t count, uint32_t stamp)
{
    for (size_t i = unit; i < unit + count; i++)
        atomic_store_explicit(&self->view->stamps[i], stamp, memory_order_relaxed);
    atomic_thread_fence(memory_order_seq_cst);
}

bool frame_pool_allocate(frame_pool_t *self, size_t size, zmq_msg_t *frame)
{
    size_t count = units_for(size);
    size_t unit = size > 0 && size <= POOL_LARGEST_FRAME ? take_units(self, count) : 0;
    if (unit == 0)
        return false;
    block_retain(&self->life);
    char *data = (char *)self->view + unit * POOL_UNIT_SIZE;
    bool is_backed = !memchr(self->memory + unit, UNIT_UNBACKED, count) ||
                     segment_reserve(self->fd, unit * POOL_UNIT_SIZE, count * POOL_UNIT_SIZE);
    if (is_backed)
        memset(self->memory + unit, UNIT_RECENT, count);
    if (!is_backed || zmq_msg_init_data(frame, data, size, free_frame, self) != 0) {
        free_frame(data, self);
        return false;
    }
    self->last_stamp = self->last_stamp % UINT32_MAX + 1;
    set_stamps(self, unit, count, self->last_stamp);
    return true;
}

/*
 * A subscriber's core was the last to read this memory, and an ordinary store would first fetch each line back from it.
 * Between cores that share no cache, stores that bypass the cache are up to three times as fast.
 */
char *frame_pool_write(char *at, slice_t bytes)
{
    size_t done = 0;
#ifdef __SSE2__
    if (bytes.size >= STREAMED_SIZE) {
        done = -(uintptr_t)at % CACHE_LINE_SIZE;
        memcpy(at, bytes.data, done);
        for (size_t end = bytes.size - (bytes.size - done) % CACHE_LINE_SIZE; done < end; done += sizeof(__m128i))
            _mm_stream_si128((void *)(at + done), _mm_loadu_si128((const void *)(bytes.data + done)));
        _mm_sfence();
    }
#endif
    if (done < bytes.size)
        memcpy(at + done, bytes.data + done, bytes.size - done);
    return at + bytes.size;
}

bool frame_pool_locate(const frame_pool_t *self, zmq_msg_t *frame, pool_place_t *place)
{
    size_t unit = self ? unit_at(self, zmq_msg_data(frame)) : UNIT_COUNT;
    if (unit >= UNIT_COUNT)
        return false;
    *place = (pool_place_t){.unit = (uint32_t)unit,
                            .size = (uint32_t)zmq_msg_size(frame),
                            .stamp = atomic_load_explicit(&self->view->stamps[unit], memory_order_relaxed)};
    return true;
}

static void give_back(frame_pool_t *self, size_t unit, size_t count)
{
    set_stamps(self, unit, count, 0);
    /* If this fails, the memory only stays until the pool goes. */
    fallocate(self->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)unit * POOL_UNIT_SIZE,
              (off_t)count * POOL_UNIT_SIZE);
    memset(self->memory + unit, UNIT_UNBACKED, count);
}

bool frame_pool_trim(frame_pool_t *self)
{
    /* Other threads only free units, so those that are free in this copy stay free. */
    bool is_taken[UNIT_COUNT];
    pthread_mutex_lock(&self->mutex);
    memcpy(is_taken, self->is_taken, sizeof is_taken);
    pthread_mutex_unlock(&self->mutex);
    bool has_memory = false;
    for (size_t unit = FIRST_UNIT; unit < UNIT_COUNT; unit++) {
        size_t count = 0;
        while (unit + count < UNIT_COUNT && self->memory[unit + count] == UNIT_IDLE && !is_taken[unit + count])
            count++;
        if (count > 0)
            give_back(self, unit, count);
        if (self->memory[unit] != UNIT_UNBACKED) {
            self->memory[unit] = UNIT_IDLE;
            has_memory = true;
        }
    }
    return has_memory;
}
