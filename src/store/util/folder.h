/* A store's folder and the plain files in it. */
#ifndef STORE_UTIL_FOLDER_H
#define STORE_UTIL_FOLDER_H

#include <limits.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

#define FILE_DATABASE "store.db"
#define FILE_INCOMING "incoming.db" /* a database that is renamed once it is whole */
#define FILE_SCRATCH "scratch.db"
#define FILE_RESERVE "reserve"
#define SUFFIX_WAL "-wal"
#define SUFFIX_SHM "-shm"

/* The advice at the end of every error about damage. */
#define SALVAGE_ADVICE "stop the dispatcher and run 'zjms-admin store salvage'"

enum { FOLDER_PATH_SIZE = PATH_MAX - 128 };

typedef struct {
    int fd;
    mode_t mode;
    char path[FOLDER_PATH_SIZE];
} folder_t;

/* A path that is returned by value, so that it can be built inside an argument list. */
typedef struct {
    char text[PATH_MAX];
} path_t;

/* A folder that is made gets its parent's access. `self` may be closed even after a failure. */
zjms_err_t folder_open(folder_t *self, const char *path, bool make);
void folder_close(folder_t *self);
/* Become the store's only writer until the folder is closed. */
zjms_err_t folder_lock(folder_t *self);
zjms_err_t folder_sync(const folder_t *self);
/* Sync the folders above it on its file system, since any of them may be new too. */
zjms_err_t folder_sync_ancestors(const folder_t *self);
path_t folder_path(const folder_t *self, const char *name);
bool folder_has(const folder_t *self, const char *name);
/* 0 for a file that is missing. */
uint64_t folder_size_of(const folder_t *self, const char *name);
/* Open a file for reading and writing, making it with the folder's access if it is missing. */
zjms_err_t folder_open_file(const folder_t *self, const char *name, int *fd_p);
/* Remove a database with its side files, and leave an empty file in its place. */
zjms_err_t folder_reset_database(const folder_t *self, const char *name);
void remove_database(const char *path);
/* Sync a file or a folder. */
zjms_err_t sync_path(const char *path);

/* These return 0 or an errno. Reading appends to `out`, and stops early at the end of the file. */
int file_read(int fd, uint64_t offset, size_t size, buffer_t *out);
int file_write(int fd, uint64_t offset, slice_t bytes);
/* Copies a whole file and syncs the copy. Copying a file onto itself forces its cached pages to the disk. */
int file_copy(int from_fd, int to_fd);

#endif
