/* The child may have only one thread of many, so this takes no lock and allocates nothing. */
#include "link/os/inherited.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdalign.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "registry/subscriber.h"

_Static_assert(sizeof(((struct dirent *)0)->d_ino) == 8, "with large files, this is the layout of getdents64");

static bool leads_to_subscriber(int fd)
{
    struct sockaddr_un peer = {0};
    socklen_t size = sizeof peer;
    return getpeername(fd, (struct sockaddr *)&peer, &size) == 0 && peer.sun_family == AF_UNIX &&
           subscriber_is_socket_path((slice_t){peer.sun_path, strnlen(peer.sun_path, sizeof peer.sun_path)});
}

static void close_links(void)
{
    int listing = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (listing < 0)
        return;
    alignas(struct dirent) char entries[4096];
    for (ssize_t size; (size = syscall(SYS_getdents64, listing, entries, sizeof entries)) > 0;) {
        for (ssize_t at = 0; at < size;) {
            const struct dirent *entry = (const void *)&entries[at];
            int fd = (int)strtol(entry->d_name, NULL, 10);
            if (leads_to_subscriber(fd))
                close(fd);
            at += entry->d_reclen;
        }
    }
    close(listing);
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, close_links);
}

void inherited_links_close_in_children(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
}
