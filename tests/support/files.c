#include "support/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"

enum { READ_SIZE = 1 << 16 };

char *files_read(const char *path, size_t *size_p)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    buffer_t text = {0};
    ssize_t got;
    do {
        got = buffer_reserve(&text, READ_SIZE) ? read(fd, text.data + text.size, READ_SIZE) : -1;
        text.size += got > 0 ? (size_t)got : 0;
    } while (got > 0);
    close(fd);
    if (got < 0) {
        buffer_free(&text);
        return NULL;
    }
    text.data[text.size] = '\0';
    if (size_p)
        *size_p = text.size;
    return text.data;
}

/* By descriptor, since a path in the tree may be longer than PATH_MAX. */
static void remove_entry(int parent, const char *name)
{
    struct stat status;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return;
    if (!S_ISDIR(status.st_mode)) {
        unlinkat(parent, name, 0);
        return;
    }
    fchmodat(parent, name, 0700, 0);
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    if (!directory)
        return;
    for (const struct dirent *entry; (entry = readdir(directory));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            remove_entry(dirfd(directory), entry->d_name);
    closedir(directory);
    unlinkat(parent, name, AT_REMOVEDIR);
}

void files_remove_tree(const char *path)
{
    remove_entry(AT_FDCWD, path);
}
