/* The console's token, the keys of its logins, and the files that hold secrets. */
#ifndef CONSOLE_SECRET_H
#define CONSOLE_SECRET_H

#include "base/buffer.h"
#include "base/error.h"

/* Appends 128 random bits as text. */
zjms_err_t secret_make(buffer_t *out);
/* Its time depends only on the size of `given`. `secret` is not empty. */
bool secret_matches(slice_t secret, slice_t given);
/* Appends a small file, and a NUL that the size does not count. */
zjms_err_t secret_read_file(const char *path, buffer_t *out);
/* Appends the token that the file holds. A file that does not exist is made, with a new token. */
zjms_err_t secret_load_token(const char *path, buffer_t *out);

#endif
