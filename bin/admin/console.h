/* The state of one zjms-admin run: its command line, and its handles to the home, each opened on first use. */
#ifndef ADMIN_CONSOLE_H
#define ADMIN_CONSOLE_H

#include <zjms.h>

#include "admin/rows.h"
#include "registry/home.h"

typedef struct {
    bool json;
    bool wide;
    bool replace;
    const char *owner;
    const char *client_id;
    int64_t interval_ms;
    int64_t count; /* 0 for no end */

    const char *action; /* the command's words joined by a dot, which is the dispatcher's name for it */
    char **operands;    /* ends with NULL */

    zjms_factory_t *factory;
    zjms_connection_t *connection;
    zjms_directory_t *directory;
    home_t *home;
} console_t;

void console_close(console_t *self);

/* Each fills in the field of its name. */
zjms_err_t console_open_factory(console_t *self);
zjms_err_t console_open_directory(console_t *self);
zjms_err_t console_open_home(console_t *self);

/* Ask the dispatcher. Takes over `arguments`, an object or NULL. The rows are yours, and NULL on failure. */
zjms_err_t console_request(console_t *self, const char *action, json_t *arguments, json_t **rows_p);
/* Prints rows as JSON lines or as a table, and frees them. An empty table prints `if_none` on stderr. */
zjms_err_t console_print(const console_t *self, json_t *rows, const char *if_none);

#endif
