/*
 * The store that keeps a host's durable state in PostgreSQL. store.h describes its use, and session.h how it writes.
 * While the database is away, its calls fail and may be repeated, as on a failing disk.
 */
#ifndef STORE_POSTGRESQL_POSTGRESQL_H
#define STORE_POSTGRESQL_POSTGRESQL_H

#include "store/postgresql/lease.h"
#include "store/store.h"

/* Its folder inside a home, which holds only non-persistent messages. */
#define POSTGRESQL_FOLDER "scratch"
/* The file in a home that has the identity of the store that it last served. */
#define POSTGRESQL_SERVED "store.id"

/* The lease must be held, and must outlive the store. Once its term is over, every write fails. */
zjms_err_t postgresql_open(const store_config_t *config, lease_t *lease, store_t **self_p);
/* Connects, and changes nothing. It fails if the database cannot be reached, or its tables cannot be made or used. */
zjms_err_t postgresql_probe(const char *conninfo);

#endif
