/* The console is a program of its own, so that zjms-admin needs no HTTP library. */
#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "admin/commands.h"

#define PROGRAM "zjms-console"

/* The operands are the console's own command line, and the word before them is ours to replace. */
zjms_err_t start_console(admin_t *admin)
{
    char path[PATH_MAX + sizeof PROGRAM] = "";
    char *slash = readlink("/proc/self/exe", path, PATH_MAX) > 0 ? strrchr(path, '/') : NULL;
    memcpy(slash ? slash + 1 : path, PROGRAM, sizeof PROGRAM);
    char **arguments = admin->operands - 1;
    arguments[0] = path;
    execvp(path, arguments);
    if (errno != ENOENT)
        return error_from_errno(errno, "cannot run %s", path);
    return error_set(ZJMS_EUNSUPPORTED,
                     "the console is not installed (there is no %s); install the package zjms-console, or build zjms "
                     "again with libmicrohttpd-dev",
                     path);
}
