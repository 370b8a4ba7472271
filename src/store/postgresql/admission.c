#include "store/postgresql/admission.h"

#include "store/postgresql/tables.h"

static int64_t look_up(sql_t *sql, const char *name)
{
    sql_send(sql, "SELECT host FROM zjms_hosts WHERE name = $1", PARAMETERS(TEXT(name)));
    sql_commit(sql);
    return sql_take_number(sql);
}

zjms_err_t admission_find_host(sql_t *sql, const char *name, bool may_add_host, int64_t *host)
{
    uid128_t identity;
    zjms_err_t err = tables_open(sql, may_add_host);
    *host = err == ZJMS_OK ? look_up(sql, name) : NEVER;
    if (*host == NEVER && err == ZJMS_OK && may_add_host && (err = uid_random(&identity)) == ZJMS_OK) {
        tables_add_host(sql, name, identity);
        *host = look_up(sql, name);
    }
    if (sql_is_connected(sql) && *host == NEVER && (err == ZJMS_OK || err == ZJMS_ENOTFOUND))
        return error_set(ZJMS_ECORRUPT,
                         "%s has no host named %s, though this home has had a store; correct the settings, move the "
                         "host there with 'zjms-admin store restore', or remove the home's host.id to start as a new, "
                         "empty host",
                         sql->conninfo->place, name);
    return err != ZJMS_OK ? err : sql_status(sql);
}

/* Only a home that has served the host may change its group, and only while no other is serving it. */
zjms_err_t admission_check(sql_t *sql, int64_t host, const lease_config_t *config)
{
    sql_rows_t rows = sql_query(
        sql,
        "SELECT identity = $2, coalesce(membership, $3) = $3, membership, dispatcher,"
        " coalesce(expires > " DATABASE_CLOCK_MS " AND home <> $4, false)"
        " FROM zjms_hosts JOIN zjms_leases USING (host) WHERE host = $1",
        PARAMETERS(NUMBER(host), BLOB(uid_slice(&config->served)), TEXT(config->membership), TEXT(config->home)));
    zjms_err_t err = sql_status(sql);
    if (sql_rows_next(&rows)) {
        bool has_served = sql_number(&rows, 0), has_same_group = sql_number(&rows, 1), is_held = sql_number(&rows, 4);
        if (!has_served && !uid_is_none(config->served))
            err = error_set(ZJMS_ECONFIG,
                            "the host %s in %s is not the one that this home has served; correct host or store, or "
                            "remove the home's host.id to serve that one",
                            config->host, sql->conninfo->place);
        else if (!has_same_group && (is_held || !has_served))
            err = error_set(ZJMS_ECONFIG,
                            "the host %s was last served by %s in %s, but this dispatcher is in %s; give another host "
                            "another name, and a standby the same group and key_file",
                            config->host, sql_bytes(&rows, 3).data, sql_bytes(&rows, 2).data, config->membership);
    }
    sql_rows_free(&rows);
    return err;
}
