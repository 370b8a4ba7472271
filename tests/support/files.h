/* Files, for code that runs outside a test as well as inside one. */
#ifndef SUPPORT_FILES_H
#define SUPPORT_FILES_H

#include <stddef.h>

/* A whole file and a NUL, for the caller to free; NULL with errno set on failure. `size_p` may be NULL. */
char *files_read(const char *path, size_t *size_p);
/* Remove a directory and all that it holds, whatever permissions a test left on it. */
void files_remove_tree(const char *path);

#endif
