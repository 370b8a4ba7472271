/* Keeps a dispatcher from serving a host of the database that is not the one its home and settings belong to. */
#ifndef STORE_POSTGRESQL_ADMISSION_H
#define STORE_POSTGRESQL_ADMISSION_H

#include "store/postgresql/lease.h"
#include "store/postgresql/sql.h"

/* Finds the key of the host's rows. With `may_add_host`, it first makes the tables and the host if need be. */
zjms_err_t admission_find_host(sql_t *sql, const char *name, bool may_add_host, int64_t *host);
/* A refusal is ZJMS_ECONFIG. */
zjms_err_t admission_check(sql_t *sql, int64_t host, const lease_config_t *config);

#endif
