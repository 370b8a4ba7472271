#include "base/config/path.h"

#include "base/slice.h"

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

static bool is_url(const char *path)
{
    const char *after_scheme = path + strspn(path, LETTERS DIGITS "+.-");
    return strstr(path, "://") || strncmp(after_scheme, ":/", 2) == 0 || slice_starts_with(slice_of(path), "file:") ||
           slice_starts_with(slice_of(path), "classpath:");
}

/* A time of day in a name, as in backup-10:30, has too few digits for a port. */
static bool is_host_and_port(const char *path)
{
    const char *colon = strrchr(path, ':');
    return colon && !strchr(path, '/') && strlen(colon + 1) > 2 && strspn(colon + 1, DIGITS) == strlen(colon + 1);
}

/* What the path looks like instead, or NULL. */
static const char *mistaken_for(const char *path)
{
    size_t size = strlen(path);
    if (size == 0 || slice_starts_with(slice_of(path), "./"))
        return NULL;
    if (strchr(" \t\r\n", path[0]) || strchr(" \t\r\n", path[size - 1]))
        return "starts or ends with a blank or a line end";
    if (strstr(path, "${") || path[0] == '$' || (path[0] == '%' && strchr(path + 1, '%')))
        return "has a variable that nothing has expanded";
    if (path[0] == '/')
        return NULL;
    if (strcmp(path, "-") == 0)
        return "does not stand for standard input or output here";
    if (path[0] == '"' || path[0] == '\'')
        return "is in quotes, which would become part of it";
    if (path[0] == '~' && path[1] != '/')
        return "starts with a ~ that nothing has expanded";
    if (strchr(LETTERS, path[0]) && path[1] == ':' && (path[2] == '\\' || (path[2] == '/' && path[3] != '/')))
        return "is a Windows path";
    if (is_url(path) || is_host_and_port(path))
        return "is a URL or an address, but a path on this machine is needed";
    return NULL;
}

zjms_err_t path_check(const char *path)
{
    const char *cause = mistaken_for(path);
    if (!cause)
        return ZJMS_OK;
    return error_set(ZJMS_ECONFIG, "\"%.300s\" %s%s", path, cause,
                     path[0] == '/' ? "" : "; put ./ in front if it really is a file's name");
}
