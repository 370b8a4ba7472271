#include "directory/membership.h"

#include <stdlib.h>

#include "registry/names.h"

static retirement_t retirement_find(const catalog_t *catalog, uid128_t host)
{
    const entry_t *entry = catalog_find(catalog, ENTRY_RETIREMENT, slice_of(uid_text(host).text));
    return entry ? retirement_of(entry) : (retirement_t){0};
}

bool host_is_gone(const catalog_t *catalog, uid128_t host)
{
    return retirement_find(catalog, host).is_gone;
}

/* Returns none unless this host is retiring and its successor is still a member. */
static uid128_t own_successor(const catalog_t *catalog)
{
    retirement_t own = retirement_find(catalog, catalog_host(catalog));
    return own.is_gone || host_is_gone(catalog, own.successor) ? (uid128_t){0} : own.successor;
}

typedef struct {
    const catalog_t *catalog;
    void (*visit)(void *user, uid128_t host, slice_t label);
    void *user;
} member_walk_t;

static void visit_member(void *user, const entry_t *entry)
{
    const member_walk_t *walk = user;
    uid128_t host;
    member_t member;
    if (uid_parse(entry->key, &host) && member_parse(entry->value, &member) &&
        !uid_equals(host, catalog_host(walk->catalog)) && !host_is_gone(walk->catalog, host))
        walk->visit(walk->user, host, member.label);
}

void members_each(const catalog_t *catalog, void (*visit)(void *user, uid128_t host, slice_t label), void *user)
{
    catalog_each(catalog, ENTRY_MEMBER, visit_member, &(member_walk_t){catalog, visit, user});
}

static void write_packed(catalog_t *catalog, entry_kind_t kind, slice_t key, buffer_t *value)
{
    if (value->failed)
        abort();
    catalog_write(catalog, kind, key, buffer_slice(value));
    buffer_free(value);
}

static void write_claim(catalog_t *catalog, slice_t queue, claim_t claim)
{
    buffer_t value = {0};
    claim_pack(&value, claim);
    write_packed(catalog, ENTRY_CLAIM, queue, &value);
}

static void write_retirement(catalog_t *catalog, uid128_t host, retirement_t retirement)
{
    buffer_t value = {0};
    retirement_pack(&value, retirement);
    write_packed(catalog, ENTRY_RETIREMENT, slice_of(uid_text(host).text), &value);
}

/* Returns the owner in a claim or a subscription, or none for a tombstone. */
static uid128_t owner_of(const entry_t *entry)
{
    subscription_record_t subscription;
    if (entry->kind == ENTRY_CLAIM)
        return claim_of(entry).owner;
    return subscription_of(entry, &subscription) ? subscription.owner : (uid128_t){0};
}

void queue_claim(catalog_t *catalog, slice_t queue, claim_t claim, bool overrides)
{
    const entry_t *current = catalog_find(catalog, ENTRY_CLAIM, queue);
    if (current && !overrides && !host_is_gone(catalog, owner_of(current)))
        return;
    uid128_t successor = own_successor(catalog);
    if (!uid_is_none(successor) && uid_equals(claim.owner, catalog_host(catalog)))
        claim.owner = successor;
    write_claim(catalog, queue, claim);
}

static void reassign(catalog_t *catalog, const entry_t *entry, uid128_t successor)
{
    subscription_record_t subscription;
    if (entry->kind == ENTRY_CLAIM) {
        write_claim(catalog, entry->key, (claim_t){true, successor});
    } else if (subscription_of(entry, &subscription)) {
        buffer_t value = {0};
        subscription.owner = successor;
        subscription.is_reassigned = true;
        subscription_record_pack(&value, &subscription);
        write_packed(catalog, ENTRY_SUBSCRIPTION, entry->key, &value);
    }
}

void subscription_claim(catalog_t *catalog, const entry_t *proposal, bool overrides)
{
    const entry_t *current = catalog_find(catalog, ENTRY_SUBSCRIPTION, proposal->key);
    if (!current && catalog_find_any(catalog, ENTRY_SUBSCRIPTION, proposal->key) &&
        entry_is_durable_subscription(proposal))
        return;
    uid128_t owner = current ? owner_of(current) : catalog_host(catalog);
    if (!overrides && !uid_equals(owner, catalog_host(catalog)) && !host_is_gone(catalog, owner))
        return;
    if (uid_is_none(own_successor(catalog)))
        catalog_write(catalog, ENTRY_SUBSCRIPTION, proposal->key, proposal->value);
    else
        reassign(catalog, proposal, own_successor(catalog));
}

/* Writing the same value changes nothing, but keeps the entry from being deleted as unconfirmed. */
static void confirm_reassignment(void *catalog, const entry_t *entry)
{
    subscription_record_t subscription;
    if (uid_equals(entry->writer, catalog_host(catalog)) && subscription_of(entry, &subscription) &&
        subscription.is_reassigned)
        catalog_write(catalog, entry->kind, entry->key, entry->value);
}

void subscriptions_end_unclaimed(catalog_t *catalog)
{
    catalog_each(catalog, ENTRY_SUBSCRIPTION, confirm_reassignment, catalog);
    catalog_delete_unconfirmed(catalog, ENTRY_SUBSCRIPTION);
}

typedef struct {
    catalog_t *catalog;
    uid128_t host;
    uid128_t successor;
    size_t count;
} reassignment_t;

static void reassign_if_owned(void *user, const entry_t *entry)
{
    reassignment_t *reassignment = user;
    if (!uid_equals(owner_of(entry), reassignment->host))
        return;
    reassignment->count++;
    reassign(reassignment->catalog, entry, reassignment->successor);
}

/* Give the host's queues and subscriptions to its successor, and return how many there were. */
static size_t reassign_all(catalog_t *catalog, uid128_t host, uid128_t successor)
{
    reassignment_t reassignment = {catalog, host, successor, 0};
    catalog_each(catalog, ENTRY_CLAIM, reassign_if_owned, &reassignment);
    catalog_each(catalog, ENTRY_SUBSCRIPTION, reassign_if_owned, &reassignment);
    return reassignment.count;
}

typedef struct {
    slice_t name;
    reach_t reach;
    const catalog_t *catalog;
    /* The hosts with that name, indexed by whether they are reachable. */
    size_t counts[2];
    uid128_t found[2];
    size_t retired_with_label;
    uid128_t successor; /* the lowest reachable host that is not retiring */
} search_t;

static void consider(void *user, uid128_t host, slice_t label)
{
    search_t *search = user;
    bool is_own = uid_equals(host, catalog_host(search->catalog));
    bool is_reachable = is_own || search->reach.is_reachable(search->reach.user, host);
    if (slice_equals(label, search->name) || slice_is(search->name, uid_text(host).text)) {
        search->counts[is_reachable]++;
        search->found[is_reachable] = host;
    } else if (is_reachable && uid_is_none(retirement_find(search->catalog, host).successor) &&
               (uid_is_none(search->successor) || is_own || uid_compare(host, search->successor) < 0)) {
        search->successor = host;
    }
}

static void count_retired_with_label(void *user, const entry_t *entry)
{
    search_t *search = user;
    uid128_t host;
    member_t member;
    search->retired_with_label += uid_parse(entry->key, &host) && member_parse(entry->value, &member) &&
                                  slice_equals(member.label, search->name) && host_is_gone(search->catalog, host);
}

zjms_err_t retirement_begin(catalog_t *catalog, slice_t name, slice_t who, reach_t reach, uid128_t *host)
{
    search_t search = {.name = name, .reach = reach, .catalog = catalog};
    members_each(catalog, consider, &search);
    uid128_t own = catalog_host(catalog);
    const entry_t *own_entry = catalog_find(catalog, ENTRY_MEMBER, slice_of(uid_text(own).text));
    member_t member;
    if (own_entry && member_parse(own_entry->value, &member))
        consider(&search, own, member.label);

    /* A rebuilt host has the same label as the dead one that it replaces, so prefer an unreachable match. */
    bool is_reachable = search.counts[false] == 0;
    *host = search.found[is_reachable];
    if (search.counts[is_reachable] != 1)
        return error_set(search.counts[is_reachable] == 0 ? ZJMS_ENOTFOUND : ZJMS_EINVAL,
                         "%s host of the group is called %.*s; \"zjms-admin peer list\" shows their labels and ids",
                         search.counts[is_reachable] == 0 ? "no" : "more than one", SLICE_ARGS(name));
    /* Repeating the command must not retire the replacement too. */
    catalog_each(catalog, ENTRY_MEMBER, count_retired_with_label, &search);
    if (search.retired_with_label > 0 && !host_is_gone(catalog, *host))
        return error_set(
            ZJMS_EINVAL,
            "a host called %.*s is retired already; to retire the current host of that name too, use its id, %s",
            SLICE_ARGS(name), uid_text(*host).text);
    if (!is_reachable) {
        reassign_all(catalog, *host, own);
        write_retirement(catalog, *host, (retirement_t){true, own, who});
        return ZJMS_OK;
    }
    if (host_is_gone(catalog, *host))
        return ZJMS_OK;
    if (uid_is_none(search.successor))
        return error_set(ZJMS_EUNREACHABLE, "no other host can be reached to take over the queues of %.*s",
                         SLICE_ARGS(name));
    write_retirement(catalog, *host, (retirement_t){false, search.successor, who});
    retirement_reassign(catalog);
    return ZJMS_OK;
}

void retirement_reassign(catalog_t *catalog)
{
    uid128_t successor = own_successor(catalog);
    if (!uid_is_none(successor))
        reassign_all(catalog, catalog_host(catalog), successor);
}

void retirement_finish(catalog_t *catalog)
{
    uid128_t own = catalog_host(catalog), successor = own_successor(catalog);
    if (!uid_is_none(successor) && reassign_all(catalog, own, successor) == 0)
        write_retirement(catalog, own, (retirement_t){true, successor, retirement_find(catalog, own).who});
}

void retirement_describe(const catalog_t *catalog, uid128_t host, buffer_t *out)
{
    retirement_t retirement = retirement_find(catalog, host);
    const entry_t *entry = catalog_find(catalog, ENTRY_MEMBER, slice_of(uid_text(host).text));
    member_t member;
    buffer_printf(out, "host ");
    if (entry && member_parse(entry->value, &member))
        buffer_printf(out, "%.*s ", SLICE_ARGS(member.label));
    buffer_printf(out, "with id %s %s", uid_text(host).text, retirement.is_gone ? "was retired" : "is retiring");
    if (retirement.who.data)
        buffer_printf(out, " at the request of %.*s", SLICE_ARGS(retirement.who));
}
