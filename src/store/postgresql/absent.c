/* Takes the place of this folder in a build without libpq. No lease can be made, so its other calls never run. */
#include <stdlib.h>

#include "store/postgresql/admin.h"
#include "store/postgresql/postgresql.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

bool lease_fences = true;

zjms_err_t postgresql_probe(const char *conninfo)
{
    return error_set(ZJMS_ECONFIG,
                     "store: this zjms was built without PostgreSQL; install libpq-dev and build it again");
}

zjms_err_t postgresql_open(const store_config_t *config, lease_t *lease, store_t **self_p)
{
    return postgresql_probe(NULL);
}

zjms_err_t postgresql_check(const postgresql_host_t *host, store_report_t *report)
{
    return postgresql_probe(NULL);
}

zjms_err_t postgresql_backup(const postgresql_host_t *host, const char *file, store_report_t *report)
{
    return postgresql_probe(NULL);
}

zjms_err_t postgresql_restore(const postgresql_host_t *host, const char *file, store_report_t *report)
{
    return postgresql_probe(NULL);
}

zjms_err_t lease_new(const lease_config_t *config, lease_t **self_p)
{
    return postgresql_probe(NULL);
}

void lease_destroy(lease_t **self_p)
{
}

bool lease_begin_term(lease_t *self)
{
    abort();
}

bool lease_is_held(lease_t *self)
{
    abort();
}

int64_t lease_deadline(const lease_t *self)
{
    abort();
}

uint64_t lease_id(lease_t *self)
{
    abort();
}

void lease_stand_by(lease_t *self)
{
    abort();
}

lease_report_t lease_report(lease_t *self)
{
    abort();
}

uint64_t lease_report_version(const lease_t *self)
{
    abort();
}

/* NOLINTEND(misc-unused-parameters) */
