/* Reads the name bindings of a jndi.properties file. */
#ifndef CLIENT_UTIL_DIRECTORY_FILE_H
#define CLIENT_UTIL_DIRECTORY_FILE_H

#include "base/list.h"
#include "registry/names.h"

/* One binding. It owns its name and its target. */
typedef struct {
    list_t link;
    zjms_binding_kind_t kind;
    zjms_binding_source_t source;
    const char *target;
    char *client_id;    /* of a factory whose file a network client's dispatcher has read for it */
    bool is_unreadable; /* that failed */
    char name[];
} directory_entry_t;

zjms_err_t directory_entry_append(list_t *names, slice_t name, binding_t binding, zjms_binding_source_t source);
void directory_entries_free(list_t *names);

/* The contents of a file, and of the entries that a program gave. In each list, the later of two with one name wins. */
typedef struct {
    list_t names;
    list_t client_ids; /* each `target` is the client id of the named factory, or of all for an empty name */
    list_t mistakes;   /* each `target` explains what is wrong with the line for that name */
} directory_file_t;

void directory_file_init(directory_file_t *self);
void directory_file_free(directory_file_t *self);
/* This fails only if the file cannot be read. A bad line is kept in `mistakes`, and fails the look-up of its name. */
zjms_err_t directory_file_read(directory_file_t *self, const char *path);
/* The same for entries that a program gave, in the form that properties_visit takes. */
zjms_err_t directory_file_add(directory_file_t *self, const char *const *entries);

/* Why `name` cannot be looked up, or NULL. */
const char *directory_file_mistake(const directory_file_t *self, const char *name);
/* The client id that another provider's keys give the factory `name`, or NULL. */
const char *directory_file_client_id(const directory_file_t *self, const char *name);

/* The bindings that a directory has read from its file and entries. */
const directory_file_t *directory_file_of(const zjms_directory_t *directory);

#endif
