/* One call of the console's API, apart from the HTTP that carries it, and the state that all calls share. */
#ifndef CONSOLE_CALL_H
#define CONSOLE_CALL_H

#include "console/logins.h"
#include "console/watches.h"

typedef struct {
    buffer_t token;
    history_t *history;
    account_t *own;
    logins_t logins;
    atomic_int logins_in_progress;
    watches_t watches;
} console_t;

typedef struct {
    console_t *console;
    char caller[80];   /* for the dispatcher's log */
    const char *tail;  /* what follows the route's path */
    json_t *arguments; /* an object of strings, from the query and from a JSON body */
    buffer_t body;
    buffer_t key;       /* the token, a login's key, or USER:PASSWORD */
    account_t *account; /* NULL on a route that needs no login */

    unsigned status; /* 0 to go by the handler's result */
    const char *content_type;
    buffer_t reply;
} call_t;

typedef zjms_err_t handler_fn(call_t *call);

/* A failure's detail becomes the reply. */
handler_fn get_page_file;                                                      /* page_files.c */
handler_fn get_login_options, log_in, log_out, get_rights;                     /* login_calls.c */
handler_fn get_overview, get_table, get_history, get_health, get_metrics;      /* figure_calls.c */
handler_fn run_query, run_change;                                              /* command_calls.c */
handler_fn browse_messages, send_message, start_watch, read_watch, stop_watch; /* message_calls.c */

/* Sets `account` from `key`. `is_password` says that the key is USER:PASSWORD. */
zjms_err_t call_authenticate(call_t *self, bool is_password);

/* Checks that both are UTF-8 with no NUL, and that the argument is new. */
zjms_err_t call_add_argument(call_t *self, slice_t name, slice_t value);
/* Adds the members of the body, which is empty or a JSON object of strings, whole numbers and booleans. */
zjms_err_t call_add_body_arguments(call_t *self);
/* NULL if it is missing. */
const char *call_argument(const call_t *self, const char *name);
zjms_err_t call_require(const call_t *self, const char *name, const char **value_p);
/* Takes over `json`, which is NULL after a failure. Returns `err`. */
zjms_err_t call_reply(call_t *self, zjms_err_t err, json_t *json);

#endif
