#include "registry/client_id.h"

#include "base/pack.h"

enum { CLAIM_FIELDS = 4 };

typedef struct {
    void (*visit)(void *user, slice_t client_id, const id_claim_t *claim);
    void *user;
} walk_t;

typedef struct {
    const char *client_id;
    uid128_t own;
    id_claim_t *rival;
    bool is_found;
} search_t;

zjms_err_t id_claim_put(const home_t *home, const char *client_id, const id_claim_t *claim)
{
    buffer_t value = {0};
    pack_array(&value, CLAIM_FIELDS + 1);
    pack_text(&value, client_id);
    pack_int(&value, claim->made_ms);
    pack_bool(&value, claim->is_granted);
    pack_uint(&value, claim->pid);
    pack_uid(&value, claim->holder);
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

static zjms_err_t read_mirrored(void *user, const record_t *record)
{
    const walk_t *walk = user;
    bool is_mirror = uid_is_none(record->connection);
    if (!is_mirror || record->key.size != UID_SIZE)
        return ZJMS_OK;
    scan_t value = scan_of(record->value);
    uint32_t more_fields = scan_fields(&value, CLAIM_FIELDS);
    slice_t client_id = scan_str(&value);
    id_claim_t claim = {.host = record->host};
    memcpy(claim.connection.bytes, record->key.data, UID_SIZE);
    claim.made_ms = scan_int(&value);
    claim.is_granted = scan_bool(&value);
    claim.pid = scan_uint(&value);
    if (more_fields > 0)
        claim.holder = scan_uid(&value);
    if (!value.failed)
        walk->visit(walk->user, client_id, &claim);
    return ZJMS_OK;
}

void id_claims_each_mirrored(const home_t *home, void (*visit)(void *user, slice_t client_id, const id_claim_t *claim),
                             void *user)
{
    record_each(home, REGISTRY_CLIENT_IDS, read_mirrored, &(walk_t){visit, user});
}

static void consider(void *user, slice_t client_id, const id_claim_t *claim)
{
    search_t *search = user;
    if (slice_is(client_id, search->client_id) && !uid_equals(claim->holder, search->own) &&
        (!search->is_found || id_claim_beats(claim, search->rival))) {
        *search->rival = *claim;
        search->is_found = true;
    }
}

bool id_claim_find_rival(const home_t *home, const char *client_id, uid128_t own, id_claim_t *rival)
{
    search_t search = {client_id, own, rival, false};
    id_claims_each_mirrored(home, consider, &search);
    return search.is_found;
}
