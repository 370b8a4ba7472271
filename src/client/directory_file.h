/* The names in a jndi.properties file. */
#ifndef CLIENT_DIRECTORY_FILE_H
#define CLIENT_DIRECTORY_FILE_H

#include "base/list.h"
#include "registry/names.h"

/* A binding that owns its texts. */
typedef struct {
    list_t link;
    zjms_binding_kind_t kind;
    zjms_binding_source_t source;
    const char *target;
    char name[];
} named_t;

zjms_err_t named_append(list_t *names, slice_t name, binding_t binding, zjms_binding_source_t source);
void named_free_all(list_t *names);

/* Append the file's bindings in order: of two with one name, the later counts. Mistakes give ZJMS_ECONFIG. */
zjms_err_t directory_file_read(const char *path, list_t *names);
/* The same for entries that a program gave, as for properties_visit. */
zjms_err_t directory_entries_read(const char *const *entries, list_t *names);

#endif
