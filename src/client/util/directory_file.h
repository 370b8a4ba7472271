/* The names in a jndi.properties file. */
#ifndef CLIENT_UTIL_DIRECTORY_FILE_H
#define CLIENT_UTIL_DIRECTORY_FILE_H

#include "base/list.h"
#include "registry/names.h"

/* A binding that owns its texts. */
typedef struct {
    list_t link;
    zjms_binding_kind_t kind;
    zjms_binding_source_t source;
    const char *target;
    char name[];
} directory_entry_t;

zjms_err_t directory_entry_append(list_t *names, slice_t name, binding_t binding, zjms_binding_source_t source);
void directory_entries_free(list_t *names);

/* What a file and a program's entries say. In each list, of two with one name the later counts. */
typedef struct {
    list_t names;
    list_t client_ids; /* the `target` of each is that of the factory so named, or of all for an empty name */
    list_t mistakes;   /* the `target` of each says why the line for that name is of no use */
} directory_file_t;

void directory_file_init(directory_file_t *self);
void directory_file_free(directory_file_t *self);
/* Only a file that cannot be read at all fails. A bad line is a mistake that its name's look-up will meet. */
zjms_err_t directory_file_read(directory_file_t *self, const char *path);
/* The same for entries that a program gave, as for properties_visit. */
zjms_err_t directory_file_add(directory_file_t *self, const char *const *entries);

/* Why `name` cannot be looked up, or NULL. */
const char *directory_file_mistake(const directory_file_t *self, const char *name);
/* The client id that another provider's keys give the factory `name`, or NULL. */
const char *directory_file_client_id(const directory_file_t *self, const char *name);

/* What a directory has read. */
const directory_file_t *directory_file_of(const zjms_directory_t *directory);

#endif
