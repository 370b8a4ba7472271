/* The settings file that is all that a user's programs need. */
#ifndef ADMIN_USER_FILE_H
#define ADMIN_USER_FILE_H

#include "base/buffer.h"
#include "base/error.h"

typedef struct {
    const char *url; /* NULL if no host listens for clients */
    const char *server_key;
    const char *user;
    const char *password;
} credentials_t;

void credentials_print(const credentials_t *self, buffer_t *out);

/* It is written beside its place and then renamed, so the old file stays until the new password is in force. */
typedef struct {
    const char *path;
    buffer_t draft_path;
    bool replaces;
} user_file_t;

/* Write the draft, which only its owner can read. Call user_file_close even after a failure. */
zjms_err_t user_file_draft(user_file_t *self, const char *path, bool replaces, slice_t text);
zjms_err_t user_file_publish(user_file_t *self);
/* Remove the draft, unless it holds the only copy of a password that may be in force. */
void user_file_close(user_file_t *self, bool keeps_draft);

#endif
