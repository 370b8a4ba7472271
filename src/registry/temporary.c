#include "registry/temporary.h"

#include "base/name.h"
#include "registry/lock.h"

static zjms_err_t parse(slice_t destination, record_t *record)
{
    *record = (record_t){.key = destination};
    if (name_parse_temporary(destination, &record->host, &record->connection))
        return ZJMS_OK;
    return error_set(ZJMS_EDESTINATION, "%.*s is not a temporary destination that a session made",
                     SLICE_ARGS(destination));
}

zjms_err_t temporary_add(const home_t *home, slice_t destination)
{
    record_t record;
    zjms_err_t err = parse(destination, &record);
    return err == ZJMS_OK ? record_put(home, REGISTRY_TEMPORARIES, &record) : err;
}

zjms_err_t temporary_remove(const home_t *home, slice_t destination)
{
    return record_remove(home, REGISTRY_TEMPORARIES, destination);
}

zjms_err_t temporary_check(const home_t *home, slice_t destination)
{
    record_t record;
    zjms_err_t err = parse(destination, &record);
    if (err != ZJMS_OK)
        return err;
    bool alive = connection_is_alive(home, record.connection);
    if (alive && record_exists(home, REGISTRY_TEMPORARIES, destination))
        return ZJMS_OK;
    if (!alive && !uid_is_none(record.host) && !uid_equals(record.host, home_host(home)))
        return ZJMS_OK;
    return error_set(ZJMS_EDESTINATION, "the temporary destination %.*s is gone: %s", SLICE_ARGS(destination),
                     alive ? "it was deleted" : "its connection has closed");
}

bool temporary_is_unheard_of(const home_t *home, slice_t destination)
{
    uid128_t host, owner;
    return name_parse_temporary(destination, &host, &owner) && !uid_equals(host, home_host(home)) &&
           !record_exists(home, REGISTRY_TEMPORARIES, destination);
}
