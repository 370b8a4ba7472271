#include "directory/entry.h"

#include <stdio.h>

#include "base/pack.h"
#include "base/utf8.h"

entry_name_t entry_name(const entry_t *entry)
{
    entry_name_t name;
    snprintf(name.text, sizeof name.text, "%.*s", SLICE_ARGS(entry->key));
    return name;
}

void entry_pack(buffer_t *out, const entry_t *entry)
{
    pack_array(out, 5);
    pack_uint(out, entry->kind);
    pack_str(out, entry->key);
    pack_uid(out, entry->writer);
    pack_uint(out, entry->version);
    if (entry->value.data)
        buffer_append(out, entry->value.data, entry->value.size);
    else
        pack_nil(out);
}

bool entry_scan(scan_t *scan, entry_t *entry)
{
    uint32_t later_fields = scan_fields(scan, 5);
    entry->kind = (entry_kind_t)scan_uint_up_to(scan, ENTRY_KIND_END - 1);
    entry->key = scan_str(scan);
    entry->writer = scan_uid(scan);
    entry->version = scan_uint_up_to(scan, INT64_MAX);
    entry->value = scan_nil(scan) ? (slice_t){0} : scan_skip(scan, 1);
    scan_skip(scan, later_fields);
    if (entry->kind < ENTRY_NAME || entry->key.size > ENTRY_MAX_KEY_SIZE || !utf8_is_printable(entry->key))
        scan_fail(scan);
    return !scan->failed;
}

static int compare_claims(const entry_t *entry, const entry_t *other)
{
    if (!entry->value.data || !other->value.data)
        return (entry->value.data != NULL) - (other->value.data != NULL);
    claim_t claim = claim_of(entry), rival = claim_of(other);
    return claim.declared != rival.declared ? claim.declared - rival.declared : uid_compare(rival.owner, claim.owner);
}

bool entry_is_durable_subscription(const entry_t *entry)
{
    subscription_record_t subscription;
    return entry->kind == ENTRY_SUBSCRIPTION && subscription_of(entry, &subscription) &&
           subscription.kind != SUBSCRIPTION_SHARED;
}

bool entry_supersedes(const entry_t *entry, const entry_t *other)
{
    /* A host that is gone never comes back. */
    if (entry->kind == ENTRY_RETIREMENT && retirement_of(entry).is_gone != retirement_of(other).is_gone)
        return retirement_of(entry).is_gone;
    /* A deleted durable subscription stays deleted, even if a host that missed the deletion has reassigned it. */
    if (!entry->value.data != !other->value.data && entry_is_durable_subscription(entry->value.data ? entry : other))
        return !entry->value.data;
    if (entry->version != other->version)
        return entry->version > other->version;
    int order = entry->kind == ENTRY_CLAIM ? compare_claims(entry, other) : 0;
    return (order != 0 ? order : uid_compare(entry->writer, other->writer)) > 0;
}

void claim_pack(buffer_t *out, claim_t claim)
{
    pack_array(out, 2);
    pack_bool(out, claim.declared);
    pack_uid(out, claim.owner);
}

claim_t claim_of(const entry_t *entry)
{
    scan_t scan = scan_of(entry->value);
    scan_fields(&scan, 2);
    claim_t claim = {.declared = scan_bool(&scan)};
    claim.owner = scan_uid(&scan);
    return claim;
}

void retirement_pack(buffer_t *out, retirement_t retirement)
{
    pack_array(out, 3);
    pack_bool(out, retirement.is_gone);
    pack_uid(out, retirement.successor);
    pack_str(out, retirement.who);
}

retirement_t retirement_of(const entry_t *entry)
{
    scan_t scan = scan_of(entry->value);
    bool has_who = scan_fields(&scan, 2) > 0;
    retirement_t retirement = {.is_gone = scan_bool(&scan)};
    retirement.successor = scan_uid(&scan);
    retirement.who = has_who ? scan_str_or_nil(&scan) : (slice_t){0};
    return retirement;
}

bool subscription_of(const entry_t *entry, subscription_record_t *subscription)
{
    return subscription_record_parse(&(record_t){.key = entry->key, .value = entry->value}, subscription);
}
