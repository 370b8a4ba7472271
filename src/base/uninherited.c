#include "base/uninherited.h"

#include <pthread.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static list_t sockets = {&sockets, &sockets};

static void lock_sockets(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock_sockets(void)
{
    pthread_mutex_unlock(&mutex);
}

static ino_t socket_inode(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

static void close_in_child(void)
{
    LIST_EACH (uninherited_t, socket, &sockets, link) {
        if (socket_inode(socket->fd) == socket->inode)
            close(socket->fd);
        list_remove(&socket->link);
    }
    unlock_sockets();
}

static void watch_forks(void)
{
    pthread_atfork(lock_sockets, unlock_sockets, close_in_child);
}

static bool is_connected_to(int fd, const char *peer_name)
{
    struct sockaddr_un peer = {0};
    socklen_t size = sizeof peer;
    if (getpeername(fd, (struct sockaddr *)&peer, &size) != 0 || peer.sun_family != AF_UNIX)
        return false;
    size_t path_size = strnlen(peer.sun_path, sizeof peer.sun_path);
    size_t name_size = strlen(peer_name);
    return path_size >= name_size && memcmp(peer.sun_path + path_size - name_size, peer_name, name_size) == 0;
}

void uninherited_set(uninherited_t *self, int fd, const char *peer_name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    lock_sockets();
    list_remove(&self->link);
    self->fd = fd;
    self->inode = socket_inode(fd);
    if (self->inode != 0 && is_connected_to(fd, peer_name))
        list_append(&sockets, &self->link);
    unlock_sockets();
}

void uninherited_clear(uninherited_t *self)
{
    lock_sockets();
    list_remove(&self->link);
    unlock_sockets();
}
