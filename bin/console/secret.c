#include "console/secret.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "admin/rows.h"
#include "base/uid.h"
#include "common/input.h"

#define TOKEN_CHARACTERS "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-._~+/="

enum { MAX_FILE_SIZE = 1 << 20, MIN_TOKEN_SIZE = 16, MAX_TOKEN_SIZE = 256 };

zjms_err_t secret_make(buffer_t *out)
{
    uid128_t bits;
    zjms_err_t err = uid_random(&bits);
    if (err == ZJMS_OK)
        buffer_printf(out, "%s", uid_text(bits).text);
    return out->failed ? error_no_memory() : err;
}

bool secret_matches(slice_t secret, slice_t given)
{
    volatile size_t difference = secret.size ^ given.size;
    for (size_t i = 0; i < given.size; i++)
        difference |= (unsigned char)(secret.data[i % secret.size] ^ given.data[i]);
    return difference == 0;
}

zjms_err_t secret_read_file(const char *path, buffer_t *out)
{
    FILE *file = fopen(path, "re");
    char *text = rows_allocate(MAX_FILE_SIZE);
    slice_t whole = {text, file ? fread(text, 1, MAX_FILE_SIZE, file) : 0};
    zjms_err_t err = ZJMS_OK;
    if (!file || ferror(file))
        err = error_from_errno(errno, "cannot read %s", path);
    else if ((err = input_check_encoding(whole)) != ZJMS_OK)
        err = error_set(err, "%s: %s", path, zjms_error_detail());
    else
        buffer_printf(out, "%.*s", SLICE_ARGS(input_skip_blanks(whole)));
    if (file)
        fclose(file);
    free(text);
    return out->failed ? error_no_memory() : err;
}

static zjms_err_t write_token(int fd, const char *path, buffer_t *out)
{
    zjms_err_t err = secret_make(out);
    if (err == ZJMS_OK && (dprintf(fd, "%s\n", out->data) < 0 || fsync(fd) != 0))
        err = error_from_errno(errno, "cannot write %s", path);
    if (err != ZJMS_OK)
        unlink(path);
    close(fd);
    return err;
}

zjms_err_t secret_load_token(const char *path, buffer_t *out)
{
    if (access(path, F_OK) != 0) {
        int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        return fd < 0 ? error_from_errno(errno, "cannot make %s", path) : write_token(fd, path, out);
    }
    zjms_err_t err = secret_read_file(path, out);
    if (err != ZJMS_OK)
        return err;
    out->size = strspn(out->data, TOKEN_CHARACTERS);
    const char *rest = out->data + out->size;
    if (out->size < MIN_TOKEN_SIZE || out->size > MAX_TOKEN_SIZE || rest[strspn(rest, " \t\r\n")] != '\0')
        return error_set(ZJMS_ECONFIG,
                         "%s must hold one token of %d to %d letters, digits or -._~+/=; remove it to have one made",
                         path, MIN_TOKEN_SIZE, MAX_TOKEN_SIZE);
    out->data[out->size] = '\0';
    return ZJMS_OK;
}
