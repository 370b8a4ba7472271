/* The state of one zjms-admin run: its command line, and its handles to the home, each opened on first use. */
#ifndef ADMIN_ADMIN_H
#define ADMIN_ADMIN_H

#include <zjms.h>

#include "admin/rows.h"
#include "registry/record.h"

typedef struct {
    bool json;
    bool wide;
    bool replace;
    bool whole_group;
    bool dry_run;
    bool include_expired;
    const char *selector;
    const char *owner;
    const char *client_id;
    const char *out;
    bool reads_password;
    const char *password; /* for a caller other than the command line; NULL for a random one */
    int64_t interval_ms;
    int64_t count; /* 0 for no end */

    const char *action; /* the command's words joined by a dot, which is the dispatcher's name for it */
    char **operands;    /* ends with NULL */

    bool never_waits;         /* fail at once if the home has no active dispatcher */
    const char *on_behalf_of; /* added to who asked, in the dispatcher's log */
    json_t *collected;        /* if set, admin_print appends its rows to this array, and prints nothing */

    zjms_factory_t *factory;
    zjms_connection_t *connection;
    zjms_directory_t *directory;
    home_t *home;
} admin_t;

void admin_close(admin_t *self);

/* Each fills in the field of its name. */
zjms_err_t admin_open_factory(admin_t *self);
zjms_err_t admin_open_directory(admin_t *self);
/* This refuses when the settings have a url, since the home is then on another machine. */
zjms_err_t admin_open_home(admin_t *self);

/* A name that is not bound is taken for a physical queue's, as `queue list` shows it. */
zjms_err_t admin_resolve(admin_t *self, const char *name, zjms_destination_t **destination_p);
/* The factory must be open. */
bool admin_is_network(const admin_t *self);
/* Visit the registry's records: those in the home, or over the network those that the user may see. */
zjms_err_t admin_each(admin_t *self, registry_kind_t kind, record_visit_fn *visit, void *user);

/* Ask the dispatcher. Takes over `arguments`, an object or NULL. The rows are yours, and NULL on failure. */
zjms_err_t admin_ask(admin_t *self, const char *action, json_t *arguments, json_t **rows_p);
/* Prints rows as JSON lines or as a table, and frees them. An empty table prints `if_none` on stderr. */
zjms_err_t admin_print(const admin_t *self, json_t *rows, const char *if_none);

#endif
