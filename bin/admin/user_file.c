#include "admin/user_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/utf8.h"
#include "common/tool.h"

/* Escape all but plain ASCII, since a settings file gives a meaning to quotes, backslashes, no-break spaces and more.
 */
static void print_escaped(const char *text, buffer_t *out)
{
    uint32_t code;
    for (size_t size; (size = utf8_decode(slice_of(text), &code)) > 0; text += size) {
        bool is_plain =
            strchr("-_.", *text) || (*text >= '0' && *text <= '9') || ((*text | 0x20) >= 'a' && (*text | 0x20) <= 'z');
        if (is_plain || code > UINT16_MAX)
            buffer_append(out, text, size);
        else
            buffer_printf(out, "\\u%04x", (unsigned)code);
    }
}

void credentials_print(const credentials_t *self, buffer_t *out)
{
    buffer_printf(out, "# Name this file in ZJMS_CONFIG, and keep it private.\n");
    if (self->url)
        buffer_printf(out, "url = %s\nserver_key = %s\n", self->url, self->server_key);
    buffer_printf(out, "user = %s\npassword = ", self->user);
    print_escaped(self->password, out);
    buffer_printf(out, "\n");
}

zjms_err_t user_file_draft(user_file_t *self, const char *path, bool replaces, slice_t text)
{
    *self = (user_file_t){.path = path, .replaces = replaces};
    struct stat status;
    bool exists = lstat(path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode))
        return error_set(ZJMS_EEXISTS, "%s is not a plain file; name a new file, or - for the standard output", path);
    if (exists && !replaces)
        return error_set(ZJMS_EEXISTS, "%s exists; name another file, or add --replace", path);
    buffer_printf(&self->draft_path, "%s.XXXXXX", path);
    int fd = self->draft_path.failed ? -1 : mkostemp(self->draft_path.data, O_CLOEXEC);
    if (fd < 0) {
        zjms_err_t err = error_from_errno(errno, "cannot create %s", path);
        buffer_free(&self->draft_path);
        return err;
    }
    errno = ENOSPC; /* for a short write */
    zjms_err_t err = write(fd, text.data, text.size) == (ssize_t)text.size && fsync(fd) == 0
                         ? ZJMS_OK
                         : error_from_errno(errno, "cannot write %s", path);
    close(fd);
    return err;
}

zjms_err_t user_file_publish(user_file_t *self)
{
    /* Unlike rename, link fails if the file has appeared meanwhile. */
    if ((self->replaces ? rename : link)(self->draft_path.data, self->path) != 0)
        return error_from_errno(errno, "cannot create %s", self->path);
    return ZJMS_OK;
}

void user_file_close(user_file_t *self, bool keeps_draft)
{
    if (self->draft_path.data && keeps_draft)
        tool_say("the new password may be in force, so its settings are kept in %s", self->draft_path.data);
    else if (self->draft_path.data)
        unlink(self->draft_path.data);
    buffer_free(&self->draft_path);
}
