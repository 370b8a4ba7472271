/*
 * The home: the directory that one host's processes share. Any thread may use an open one.
 *
 *   host.id                       the host's id in hexadecimal, written by the dispatcher
 *   dispatcher.{sock,offers,pid,log}
 *   locks                         empty; its byte ranges are the locks (registry/lock.h)
 *   generations                   mapped counters, one for each kind of record (registry/record.h)
 *   registry/KIND/                the records
 *   live/                         each live subscriber's sockets and counters
 *   ledgers/  store/              the dispatcher's delivery logs and store
 *
 * New files are private to the user who creates them. If the home is setgid, they get the home's Unix group and its
 * access, whatever the umask. Every `name` below is relative to the home.
 */
#ifndef REGISTRY_HOME_H
#define REGISTRY_HOME_H

#include <limits.h>
#include <stdatomic.h>
#include <sys/types.h>

#include "base/uid.h"

#define HOME_DISPATCHER_SOCKET "dispatcher.sock"
#define HOME_DISPATCHER_OFFERS "dispatcher.offers"
#define HOME_DISPATCHER_PID "dispatcher.pid"
#define HOME_DISPATCHER_LOG "dispatcher.log"
#define HOME_HOST_ID "host.id"
#define HOME_LOCKS "locks"
#define HOME_LIVE "live"
#define HOME_DELIVERY_LOGS "ledgers"

enum { HOME_ENDPOINT_SIZE = 128, HOME_GENERATIONS = 512 };

typedef struct {
    char *path; /* absolute */
    int fd;
    int probe_fd; /* the locks file, used only to test locks */
    gid_t group;
    mode_t file_mode;
    mode_t folder_mode;
    _Atomic uint64_t *generations;
    ino_t generations_inode;
} home_t;

/* Open the home at `path` (see settings_t), making it and its parents when they are missing. */
zjms_err_t home_open(const char *path, home_t **self_p);
void home_destroy(home_t **self_p);

/* The absolute path of `name`, for the caller to free; NULL when memory ran out. */
char *home_path(const home_t *self, const char *name);
/*
 * The ipc endpoint of the socket `name`, valid in this process while the home is open, even if its path is too long for
 * a socket.
 */
void home_endpoint(const home_t *self, const char *name, char endpoint[HOME_ENDPOINT_SIZE]);
/* Give the home's access to a file or socket that something else made, such as zmq_bind. */
zjms_err_t home_share(const home_t *self, const char *name);
/* Succeeds when the folder is there already. */
zjms_err_t home_make_folder(const home_t *self, const char *name);
/* Like open(2), close-on-exec; with O_CREAT, a new file has the home's access from the moment that it appears. */
zjms_err_t home_open_file(const home_t *self, const char *name, int flags, int *fd_p);
/* Replace a file in one step, making its folder if need be. A `durable` one is synced, and so is its folder. */
zjms_err_t home_write_file(const home_t *self, const char *name, slice_t content, bool durable);
/* Append a file of up to `most` bytes to `out`. Gives ZJMS_ENOTFOUND or ZJMS_ETOOLARGE. */
zjms_err_t home_read_file(const home_t *self, const char *name, size_t most, buffer_t *out);
/* Succeeds when the file is gone already. */
zjms_err_t home_remove_file(const home_t *self, const char *name, bool durable);
/* Visit the names in a folder, except those that start with a dot. The first error ends the walk. */
zjms_err_t home_each_file(const home_t *self, const char *folder, zjms_err_t (*visit)(void *user, const char *file),
                          void *user);
/*
 * Map `size` bytes of a file, to be released by munmap. With O_CREAT in `flags` the space is allocated first, so that
 * a full disk is an error here and never a SIGBUS later. Without it, a file that is too short gives ZJMS_ECORRUPT.
 */
zjms_err_t home_map_file(const home_t *self, const char *name, int flags, size_t size, void **memory_p);

/* ZJMS_EIO if the locks or generations file was removed or replaced, so that newer processes no longer share it. */
zjms_err_t home_check_shared_files(const home_t *self);

/* Set an entry of the generations. Errors are those of home_raise_generation. */
zjms_err_t home_set_generation(const home_t *self, size_t index, uint64_t value);
/* Add 1 to a generation counter. A full disk gives an error, even on a file system that copies on write. */
zjms_err_t home_raise_generation(const home_t *self, size_t index);

/* The host's id, which is none until a dispatcher has run here. */
uid128_t home_host(const home_t *self);
/* The same without opening the home, which would make its files. */
uid128_t home_host_at(const char *path);
zjms_err_t home_set_host(const home_t *self, uid128_t host);

#endif
