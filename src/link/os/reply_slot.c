#include "link/os/reply_slot.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/numbers.h"

/* The state has two flag bits, and a count of frames above them. */
enum { LISTENING = 1, POSTED = 2, ONE_FRAME = 4 };

/* These are in <linux/futex.h>, which a musl system may lack. */
enum { FUTEX_WAIT = 0, FUTEX_WAKE = 1 };

/* The kernel's own timespec, since the C library's has 64-bit seconds even where this call takes 32. */
typedef struct {
#if defined(SYS_futex) && !(defined(__x86_64__) && defined(__ILP32__))
    long seconds, nanoseconds;
#else
    int64_t seconds, nanoseconds;
#endif
} futex_timeout_t;

#ifndef SYS_futex
#define SYS_futex SYS_futex_time64
#endif

struct reply_slot {
    _Atomic uint32_t state;
    uint32_t size;
    char frame[REPLY_SLOT_FRAME_SIZE];
};

typedef struct {
    char text[sizeof HOME_REPLY_SLOTS + NAME_MAX + 1];
} reply_slot_path_t;

static reply_slot_path_t path_of(uint64_t number)
{
    reply_slot_path_t path;
    snprintf(path.text, sizeof path.text, HOME_REPLY_SLOTS "/%" PRIu64, number);
    return path;
}

static zjms_err_t map(const home_t *home, uint64_t number, int flags, reply_slot_t **self_p)
{
    void *memory = NULL;
    zjms_err_t err = home_map_file(home, path_of(number).text, flags, sizeof(reply_slot_t), &memory);
    *self_p = memory;
    return err;
}

static void wake(reply_slot_t *self)
{
    syscall(SYS_futex, &self->state, FUTEX_WAKE, 1, NULL, NULL, 0);
}

/* The number is random, so that a client that opens it after a dispatcher restart cannot get another client's slot. */
zjms_err_t reply_slot_create(const home_t *home, uint32_t frames, uint64_t *number_p, reply_slot_t **self_p)
{
    uid128_t random;
    zjms_err_t err = uid_random(&random);
    if (err != ZJMS_OK)
        return err;
    memcpy(number_p, random.bytes, sizeof *number_p);
    *number_p &= INT64_MAX;
    err = map(home, *number_p, O_CREAT | O_EXCL, self_p);
    if (err == ZJMS_OK)
        (*self_p)->state = frames * ONE_FRAME;
    else
        reply_slot_remove(home, *number_p);
    return err;
}

void reply_slot_remove(const home_t *home, uint64_t number)
{
    home_remove_file(home, path_of(number).text, false);
}

static zjms_err_t remove_file(void *home, const char *file)
{
    reply_slot_path_t path;
    snprintf(path.text, sizeof path.text, HOME_REPLY_SLOTS "/%s", file);
    return home_remove_file(home, path.text, false);
}

void reply_slots_remove_all(const home_t *home)
{
    home_each_file(home, HOME_REPLY_SLOTS, remove_file, (void *)home);
}

/* The client can write anything to the page, so the dispatcher never loops on what it reads there. */
bool reply_slot_post(reply_slot_t *self, slice_t frame)
{
    uint32_t state = self->state;
    if ((state & LISTENING) && frame.size <= REPLY_SLOT_FRAME_SIZE) {
        memcpy(self->frame, frame.data, frame.size);
        self->size = (uint32_t)frame.size;
        if (atomic_compare_exchange_strong(&self->state, &state, state ^ (LISTENING | POSTED))) {
            wake(self);
            return true;
        }
    }
    if (atomic_fetch_add(&self->state, ONE_FRAME) & LISTENING)
        reply_slot_interrupt(self);
    return false;
}

zjms_err_t reply_slot_open(const home_t *home, uint64_t number, reply_slot_t **self_p)
{
    return map(home, number, 0, self_p);
}

bool reply_slot_is_quiet(const reply_slot_t *self, uint32_t frames_read)
{
    return (self->state & ~(uint32_t)LISTENING) == frames_read * ONE_FRAME;
}

bool reply_slot_listen(reply_slot_t *self, uint32_t frames_read)
{
    uint32_t idle = frames_read * ONE_FRAME;
    return atomic_compare_exchange_strong(&self->state, &idle, idle | LISTENING);
}

void reply_slot_sleep(reply_slot_t *self, uint32_t frames_read, int64_t timeout_ns)
{
    struct timespec wanted = timespec_of_ns(timeout_ns);
    futex_timeout_t timeout = {(int32_t)MIN(wanted.tv_sec, INT32_MAX), wanted.tv_nsec};
    syscall(SYS_futex, &self->state, FUTEX_WAIT, frames_read * ONE_FRAME | LISTENING,
            timeout_ns == NEVER ? NULL : &timeout, NULL, 0);
}

void reply_slot_leave(reply_slot_t *self)
{
    self->state &= ~(uint32_t)LISTENING;
}

/* It wakes even if LISTENING is clear, since the dispatcher may have died between clearing the flag and waking. */
void reply_slot_interrupt(reply_slot_t *self)
{
    reply_slot_leave(self);
    wake(self);
}

size_t reply_slot_take(reply_slot_t *self, char frame[REPLY_SLOT_FRAME_SIZE])
{
    if (!(self->state & POSTED))
        return 0;
    memcpy(frame, self->frame, REPLY_SLOT_FRAME_SIZE);
    size_t size = self->size;
    self->state &= ~(uint32_t)POSTED;
    return MIN(size, REPLY_SLOT_FRAME_SIZE);
}

void reply_slot_close(reply_slot_t **self_p)
{
    if (*self_p)
        munmap(*self_p, sizeof(reply_slot_t));
    *self_p = NULL;
}
