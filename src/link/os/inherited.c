#include "link/os/inherited.h"

#include <dirent.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <stdalign.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/fork.h"
#include "registry/subscriber.h"

_Static_assert(sizeof(((struct dirent *)0)->d_ino) == 8, "with large files, this is the layout of getdents64");

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static list_t uplinks = {&uplinks, &uplinks};
static atomic_bool has_subscriber_links;

/* Returns the path that `fd` is connected to, which points into `peer`. It is empty for any other descriptor. */
static slice_t peer_path(int fd, struct sockaddr_un *peer)
{
    *peer = (struct sockaddr_un){0};
    bool is_local =
        getpeername(fd, (struct sockaddr *)peer, &(socklen_t){sizeof *peer}) == 0 && peer->sun_family == AF_UNIX;
    return (slice_t){peer->sun_path, is_local ? strnlen(peer->sun_path, sizeof peer->sun_path) : 0};
}

static bool leads_to_subscriber(int fd)
{
    struct sockaddr_un peer;
    return subscriber_is_socket_path(peer_path(fd, &peer));
}

static bool leads_to_dispatcher(int fd)
{
    struct sockaddr_un peer;
    slice_t path = peer_path(fd, &peer);
    size_t size = strlen(HOME_DISPATCHER_SOCKET);
    return path.size >= size && slice_is((slice_t){path.data + path.size - size, size}, HOME_DISPATCHER_SOCKET);
}

static bool leads_to_port(int fd, int port)
{
    /* Both families have the port in the same place. */
    struct sockaddr_in6 peer = {0};
    return getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) == 0 &&
           (peer.sin6_family == AF_INET || peer.sin6_family == AF_INET6) && ntohs(peer.sin6_port) == port;
}

static ino_t socket_inode(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

/* It reads the folder with a raw system call, because opendir allocates, which a fork hook must not do. */
static void close_subscriber_links(void)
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

static void close_in_child(void)
{
    LIST_EACH (inherited_uplink_t, uplink, &uplinks, link) {
        if (socket_inode(uplink->fd) == uplink->inode)
            close(uplink->fd);
        list_remove(&uplink->link);
    }
    if (has_subscriber_links)
        close_subscriber_links();
}

static fork_hook_t fork_hook = {.mutex = &mutex, .in_child = close_in_child};

void inherited_close_subscriber_links(void)
{
    fork_hook_add(&fork_hook);
    has_subscriber_links = true;
}

void inherited_uplink_set(inherited_uplink_t *self, int fd, int port)
{
    fork_hook_add(&fork_hook);
    pthread_mutex_lock(&mutex);
    list_remove(&self->link);
    self->fd = fd;
    self->inode = socket_inode(fd);
    if (self->inode != 0 && (port != 0 ? leads_to_port(fd, port) : leads_to_dispatcher(fd)))
        list_append(&uplinks, &self->link);
    pthread_mutex_unlock(&mutex);
}

void inherited_uplink_clear(inherited_uplink_t *self)
{
    fork_hook_add(&fork_hook);
    pthread_mutex_lock(&mutex);
    list_remove(&self->link);
    pthread_mutex_unlock(&mutex);
}
