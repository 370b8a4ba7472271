#include "store/util/long_path.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>

#define VFS_NAME "zjms-verbatim"

enum { LONGEST_PLAIN_PATH = 400 };

/* SQLite's own xFullPathname would resolve the link in /proc back to the long path. */
static int keep_path(sqlite3_vfs *vfs, const char *path, int size, char *out)
{
    (void)vfs;
    return snprintf(out, (size_t)size, "%s", path) < size ? SQLITE_OK : SQLITE_CANTOPEN;
}

static void register_vfs(void)
{
    static sqlite3_vfs verbatim;
    const sqlite3_vfs *usual = sqlite3_vfs_find(NULL);
    if (!usual)
        return;
    verbatim = *usual;
    verbatim.zName = VFS_NAME;
    verbatim.xFullPathname = keep_path;
    sqlite3_vfs_register(&verbatim, 0);
}

zjms_err_t long_path_resolve(const char *path, path_t *name, const char **vfs, int *folder_fd)
{
    *vfs = NULL;
    if (!path) {
        *name = (path_t){":memory:"};
        return ZJMS_OK;
    }
    if (!realpath(path, name->text))
        return error_from_errno(errno, "cannot open %s", path);
    if (strlen(name->text) <= LONGEST_PLAIN_PATH)
        return ZJMS_OK;

    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_vfs);
    path_t folder = *name, file = *name;
    *folder_fd = open(dirname(folder.text), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (*folder_fd < 0)
        return error_from_errno(errno, "cannot open the folder of %s", path);
    snprintf(name->text, sizeof name->text, "/proc/self/fd/%d/%s", *folder_fd, basename(file.text));
    *vfs = VFS_NAME;
    return ZJMS_OK;
}
