#include "dispatcher/os/process_name.h"

#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <unistd.h>

#include "base/utf8.h"

enum { USER_NAME_SIZE = 64, KNOWN_USERS = 16 };

/* A look-up may ask a directory server, so recent answers are kept. Only the thread that serves sockets calls this. */
static const char *user_name(uid_t uid)
{
    static struct {
        uid_t uid;
        char name[USER_NAME_SIZE];
    } known[KNOWN_USERS];
    char *name = known[uid % KNOWN_USERS].name;
    if (*name && known[uid % KNOWN_USERS].uid == uid)
        return name;
    struct passwd entry;
    struct passwd *found = NULL;
    char texts[4096];
    known[uid % KNOWN_USERS].uid = uid;
    if (getpwuid_r(uid, &entry, texts, sizeof texts, &found) == 0 && found)
        snprintf(name, USER_NAME_SIZE, "%s", found->pw_name);
    else
        snprintf(name, USER_NAME_SIZE, "%u", (unsigned)uid);
    return name;
}

static void append_program(int pid, buffer_t *out)
{
    char path[32];
    char name[32];
    snprintf(path, sizeof path, "/proc/%d/comm", pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    ssize_t size = read(fd, name, sizeof name);
    close(fd);
    /* The name ends in a newline. */
    if (size > 1 && utf8_is_printable((slice_t){name, (size_t)size - 1}))
        buffer_printf(out, "%.*s, ", (int)size - 1, name);
}

void process_describe(uid_t uid, int pid, const char *host, buffer_t *out)
{
    if (uid == (uid_t)-1)
        buffer_printf(out, "an unknown user (");
    else
        buffer_printf(out, "user %s (", user_name(uid));
    append_program(pid, out);
    buffer_printf(out, "process %d on host %s)", pid, host);
}
