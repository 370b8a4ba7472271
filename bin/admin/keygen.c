/* Generates the cluster's shared key, which is a CURVE key pair in CZMQ's certificate format. */
#include <czmq.h>

#include "admin/commands.h"
#include "common/tool.h"

static bool holds_key(const char *path, zcert_t *key)
{
    zconfig_t *saved = zconfig_load(path);
    bool holds = saved && strcmp(zconfig_get(saved, "/curve/secret-key", ""), zcert_secret_txt(key)) == 0;
    zconfig_destroy(&saved);
    return holds;
}

/* CZMQ writes only to a path and overlooks a failed write, so it gets the descriptor's path and is checked after. */
static zjms_err_t write_key(int fd, const char *path)
{
    char descriptor[64];
    snprintf(descriptor, sizeof descriptor, "/proc/self/fd/%d", fd);
    zcert_t *key = zcert_new();
    if (!key)
        return error_no_memory();
    errno = 0;
    bool is_saved = fchmod(fd, S_IRUSR | S_IWUSR) == 0 && zcert_save_secret(key, descriptor) == 0 && fsync(fd) == 0;
    int cause = errno ? errno : EIO;
    is_saved = is_saved && holds_key(descriptor, key);
    zcert_destroy(&key);
    return is_saved ? ZJMS_OK : error_from_errno(cause, "cannot write %s", path);
}

zjms_err_t generate_key(admin_t *admin)
{
    const char *path = admin->operands[0];
    if (!zmq_has("curve"))
        return error_set(ZJMS_EUNSUPPORTED, "this libzmq was built without CURVE; install one that has it");
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0 && errno == EEXIST)
        return error_set(ZJMS_EEXISTS, "%s exists, and a group may depend on it; remove it or name another file", path);
    if (fd < 0)
        return error_from_errno(errno, "cannot create %s", path);
    zjms_err_t err = write_key(fd, path);
    close(fd);
    if (err == ZJMS_OK)
        tool_say("wrote %s; keep it secret, copy it to each host of the group, and name it in key_file", path);
    else
        unlink(path);
    return err;
}
