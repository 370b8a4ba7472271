/* SQLite takes paths of up to 512 bytes. A longer one is reached through a descriptor of its folder. */
#ifndef STORE_UTIL_LONG_PATH_H
#define STORE_UTIL_LONG_PATH_H

#include "store/util/folder.h"

/* What to give sqlite3_open_v2 for `path`, or for memory if it is NULL. Close a descriptor after the database. */
zjms_err_t long_path_resolve(const char *path, path_t *name, const char **vfs, int *folder_fd);

#endif
