/*
 * The reader of Java properties files. It takes the whole syntax of java.util.Properties in UTF-8, Latin-1, or
 * UTF-16 with a byte-order mark. Unlike Java it drops the unescaped spaces at the end of a value, and takes a
 * no-break or zero-width space for a space.
 */
#ifndef BASE_CONFIG_PROPERTIES_H
#define BASE_CONFIG_PROPERTIES_H

#include "base/error.h"
#include "base/slice.h"

enum { PROPERTIES_MAX_FILE_SIZE = 16 << 20 };

/* The texts are UTF-8. */
typedef struct {
    const char *key;
    const char *value;
    slice_t written;     /* the value with its escapes; absent for an entry that came from no file */
    const char *mistake; /* why its syntax is bad, or NULL; the key and the value are then as far as they were read */
    const char *place;   /* "FILE, line N: ", or empty */
} properties_entry_t;

/* Called for each entry in order. A failure stops the reading, and its detail is prefixed with the file and line. */
typedef zjms_err_t properties_fn(void *user, const properties_entry_t *entry);

/* `origin` names the bytes in errors. What is not text at all gives ZJMS_ECONFIG. */
zjms_err_t properties_parse(slice_t bytes, const char *origin, properties_fn *accept, void *user);
/* A file that is missing or cannot be read gives ZJMS_ECONFIG too, unless it is missing and `optional`. */
zjms_err_t properties_read(const char *path, bool optional, properties_fn *accept, void *user);

/* Give each of `entries`, which are a key, its value, and so on up to a NULL key. They may be NULL. */
zjms_err_t properties_visit(const char *const *entries, properties_fn *accept, void *user);

/* An item of a list without the blanks around it. */
slice_t properties_trim(slice_t text);
/*
 * Refuses an entry with bad syntax, a quoted value, or a value followed by a comment. The format has no quotes or
 * trailing comments, so they would silently become part of the value. A backslash before the quote or # allows it.
 */
zjms_err_t properties_check(const properties_entry_t *entry);
/* Check a path that was written in `file` (NULL: in the environment), and make it absolute. The caller frees it. */
zjms_err_t properties_resolve_path(const char *file, const char *path, char **resolved_p);

#endif
