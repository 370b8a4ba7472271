/*
 * The reader of Java properties files. It takes the whole syntax of java.util.Properties in UTF-8, Latin-1, or
 * UTF-16 with a byte-order mark. Unlike Java it drops the unescaped spaces at the end of a value, and takes a
 * no-break or zero-width space for a space.
 */
#ifndef BASE_PROPERTIES_H
#define BASE_PROPERTIES_H

#include "base/error.h"
#include "base/slice.h"

enum { PROPERTIES_MAX_FILE_SIZE = 16 << 20 };

/* Given each entry in order, as UTF-8. A failure ends the reading, and its detail gains the file's name and line. */
typedef zjms_err_t properties_fn(void *user, const char *key, const char *value);

/* `origin` names the bytes in errors. Bad syntax gives ZJMS_ECONFIG. */
zjms_err_t properties_parse(slice_t bytes, const char *origin, properties_fn *accept, void *user);
/* A file that is missing or cannot be read gives ZJMS_ECONFIG too, unless it is missing and `optional`. */
zjms_err_t properties_read(const char *path, bool optional, properties_fn *accept, void *user);

/* Give each of `entries`, which are a key, its value, and so on up to a NULL key. They may be NULL. */
zjms_err_t properties_visit(const char *const *entries, properties_fn *accept, void *user);

/* Refuse a value in quotes, or with a comment after it: the syntax has neither, so they would become part of it. */
zjms_err_t properties_check_bare(const char *value);
/* Make a path that was written in `file` (NULL: in the environment) absolute. The caller frees it. */
zjms_err_t properties_resolve_path(const char *file, const char *path, char **resolved_p);

#endif
