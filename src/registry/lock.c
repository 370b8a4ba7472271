/*
 * The dispatcher locks byte 0. A connection locks 2^61 plus the first 61 bits of its id, and a client id 2^62 plus the
 * first 61 bits of its SHA-1.
 */
#include "registry/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fork.h"
#include "base/list.h"
#include "registry/digest.h"

#define DISPATCHER_BYTE 0
_Static_assert(sizeof(off_t) == 8, "a 32-bit system needs -D_FILE_OFFSET_BITS=64");

#define CONNECTION_BYTES ((off_t)1 << 61)
#define CLIENT_ID_BYTES ((off_t)1 << 62)

struct home_lock {
    list_t link;
    int fd; /* -1 in a forked child */
};

/* It is held across fork, and while a lock's descriptor is opened or closed, so that a child can close them all. */
static pthread_mutex_t held_mutex = PTHREAD_MUTEX_INITIALIZER;
static list_t held = {&held, &held};

static void close_in_child(void)
{
    LIST_EACH (home_lock_t, lock, &held, link) {
        close(lock->fd);
        lock->fd = -1;
        list_remove(&lock->link);
    }
}

static fork_hook_t fork_hook = {.mutex = &held_mutex, .in_child = close_in_child};

static off_t byte_among(off_t first, const uint8_t bytes[8])
{
    uint64_t number = 0;
    for (int i = 0; i < 8; i++)
        number = number << 8 | bytes[i];
    return first + (off_t)(number >> 3);
}

static struct flock range_of(off_t byte)
{
    return (struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
}

/* ZJMS_EBUSY, with no detail, when it is taken. */
static zjms_err_t lock_byte(const home_t *home, off_t byte, home_lock_t **self_p)
{
    fork_hook_add(&fork_hook);
    *self_p = NULL;
    home_lock_t *self = calloc(1, sizeof *self);
    if (!self)
        return error_no_memory();
    pthread_mutex_lock(&held_mutex);
    zjms_err_t err = home_open_file(home, HOME_LOCKS, O_RDWR, &self->fd);
    if (err == ZJMS_OK)
        list_append(&held, &self->link);
    pthread_mutex_unlock(&held_mutex);

    struct flock range = range_of(byte);
    if (err == ZJMS_OK && fcntl(self->fd, F_OFD_SETLK, &range) != 0)
        err = errno == EAGAIN || errno == EACCES ? ZJMS_EBUSY
                                                 : error_from_errno(errno, "cannot lock %s/" HOME_LOCKS, home->path);
    if (err != ZJMS_OK)
        lock_release(&self);
    *self_p = self;
    return err;
}

zjms_err_t lock_connection(const home_t *home, uid128_t connection, home_lock_t **self_p)
{
    zjms_err_t err = lock_byte(home, byte_among(CONNECTION_BYTES, connection.bytes), self_p);
    return err == ZJMS_EBUSY ? error_set(err, "the connection %s exists already", uid_text(connection).text) : err;
}

zjms_err_t lock_client_id(const home_t *home, const char *client_id, home_lock_t **self_p)
{
    zjms_err_t err = lock_byte(home, byte_among(CLIENT_ID_BYTES, digest_of(slice_of(client_id)).bytes), self_p);
    if (err != ZJMS_EBUSY)
        return err;
    return error_set(ZJMS_ECLIENTID, "the client id '%s' is in use by another connection; close it or choose another",
                     client_id);
}

zjms_err_t lock_dispatcher(const home_t *home, home_lock_t **self_p)
{
    zjms_err_t err = lock_byte(home, DISPATCHER_BYTE, self_p);
    return err == ZJMS_EBUSY ? error_set(err, "a dispatcher is already running in %s", home->path) : err;
}

void lock_release(home_lock_t **self_p)
{
    home_lock_t *self = *self_p;
    if (!self)
        return;
    pthread_mutex_lock(&held_mutex);
    if (self->fd >= 0) {
        /* Closing is not enough while a child that has not yet run, or not reached exec, shares the descriptor. */
        fcntl(self->fd, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK, .l_whence = SEEK_SET});
        close(self->fd);
    }
    list_remove(&self->link);
    pthread_mutex_unlock(&held_mutex);
    free(self);
    *self_p = NULL;
}

/* If the check fails, the lock counts as held, because a dead owner's records get removed. */
static bool is_held(const home_t *home, off_t byte)
{
    struct flock range = range_of(byte);
    return fcntl(home->probe_fd, F_OFD_GETLK, &range) != 0 || range.l_type != F_UNLCK;
}

bool connection_is_alive(const home_t *home, uid128_t connection)
{
    return is_held(home, byte_among(CONNECTION_BYTES, connection.bytes));
}

bool dispatcher_is_running(const home_t *home)
{
    return is_held(home, DISPATCHER_BYTE);
}
