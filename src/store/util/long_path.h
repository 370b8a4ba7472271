/*
 * Opens databases whose path is longer than SQLite's limit of 512 bytes, through /proc/self/fd. SQLite expands relative
 * paths and symbolic links before it checks the limit, so this needs a copy of the default VFS that does not.
 */
#ifndef STORE_UTIL_LONG_PATH_H
#define STORE_UTIL_LONG_PATH_H

#include "store/util/folder.h"

/* Gives the name and VFS for sqlite3_open_v2. A NULL `path` means memory. Close `folder_fd` after the database. */
zjms_err_t long_path_resolve(const char *path, path_t *name, const char **vfs, int *folder_fd);

#endif
