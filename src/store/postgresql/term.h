/* What the store needs of the lease. */
#ifndef STORE_POSTGRESQL_TERM_H
#define STORE_POSTGRESQL_TERM_H

#include "store/postgresql/lease.h"
#include "store/postgresql/sql.h"

/* A session's application_name is this, then its process's id as in `holder`, then what it is for. */
#define SESSION_PREFIX "zjms "

typedef struct {
    const conninfo_t *conninfo;
    sql_server_t server; /* where the lease was last renewed */
    int64_t host;        /* the key of its rows */
    char holder[64];     /* an id that the process drew, a slash, and a number that rises with each term */
    int64_t timeout_ms;
} term_t;

term_t lease_term(lease_t *self);
/* The store has found that the term is over. */
void lease_end_term(lease_t *self);
/* The store is closing, and the last thing that it asked of the database failed. */
void lease_note_failed_session(lease_t *self);
/* The last write that this process saw committed. It lasts from term to term, and only the open store uses it. */
uint64_t *lease_last_sequence(lease_t *self);

#endif
