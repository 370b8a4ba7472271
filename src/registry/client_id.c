#include "registry/client_id.h"

#include "base/pack.h"

enum { CLAIM_FIELDS = 4 };

typedef struct {
    const char *client_id;
    id_claim_t *rival;
    bool is_found;
} search_t;

zjms_err_t id_claim_put(const home_t *home, const char *client_id, const id_claim_t *claim)
{
    buffer_t value = {0};
    pack_array(&value, CLAIM_FIELDS);
    pack_text(&value, client_id);
    pack_int(&value, claim->made_ms);
    pack_bool(&value, claim->is_granted);
    pack_uint(&value, claim->pid);
    record_t record = {uid_slice(&claim->connection), home_host(home), claim->connection, buffer_slice(&value)};
    zjms_err_t err = value.failed ? error_no_memory() : record_put(home, REGISTRY_CLIENT_IDS, &record);
    buffer_free(&value);
    return err;
}

zjms_err_t id_claim_remove(const home_t *home, uid128_t connection)
{
    return record_remove(home, REGISTRY_CLIENT_IDS, uid_slice(&connection));
}

bool id_claim_beats(const id_claim_t *self, const id_claim_t *other)
{
    if (self->is_granted != other->is_granted)
        return self->is_granted;
    if (self->made_ms != other->made_ms)
        return self->made_ms < other->made_ms;
    return uid_compare(self->connection, other->connection) < 0;
}

static zjms_err_t consider(void *user, const record_t *record)
{
    search_t *search = user;
    bool is_mirror = uid_is_none(record->connection);
    scan_t value = scan_of(record->value);
    scan_fields(&value, CLAIM_FIELDS);
    if (!is_mirror || record->key.size != UID_SIZE || !slice_is(scan_str(&value), search->client_id))
        return ZJMS_OK;
    id_claim_t claim = {.host = record->host};
    memcpy(claim.connection.bytes, record->key.data, UID_SIZE);
    claim.made_ms = scan_int(&value);
    claim.is_granted = scan_bool(&value);
    claim.pid = scan_uint(&value);
    if (!value.failed && (!search->is_found || id_claim_beats(&claim, search->rival))) {
        *search->rival = claim;
        search->is_found = true;
    }
    return ZJMS_OK;
}

bool id_claim_find_rival(const home_t *home, const char *client_id, id_claim_t *rival)
{
    search_t search = {client_id, rival, false};
    record_each(home, REGISTRY_CLIENT_IDS, consider, &search);
    return search.is_found;
}
