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

/* None unless this host is leaving and has someone to leave its queues to. */
static uid128_t own_heir(const catalog_t *catalog)
{
    retirement_t own = retirement_find(catalog, catalog_host(catalog));
    return own.is_gone || host_is_gone(catalog, own.heir) ? (uid128_t){0} : own.heir;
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

/* Of a claim or a subscription; none for a tombstone. */
static uid128_t owner_of(const entry_t *entry)
{
    subscription_record_t subscription;
    if (entry->kind == ENTRY_CLAIM)
        return claim_of(entry).owner;
    return subscription_of(entry, &subscription) ? subscription.owner : (uid128_t){0};
}

void queue_claim(catalog_t *catalog, slice_t queue, claim_t claim, bool overrules)
{
    const entry_t *standing = catalog_find(catalog, ENTRY_CLAIM, queue);
    if (standing && !overrules && !host_is_gone(catalog, owner_of(standing)))
        return;
    uid128_t heir = own_heir(catalog);
    if (!uid_is_none(heir) && uid_equals(claim.owner, catalog_host(catalog)))
        claim.owner = heir;
    write_claim(catalog, queue, claim);
}

static void bequeath(catalog_t *catalog, const entry_t *entry, uid128_t heir)
{
    subscription_record_t subscription;
    if (entry->kind == ENTRY_CLAIM) {
        write_claim(catalog, entry->key, (claim_t){true, heir});
    } else if (subscription_of(entry, &subscription)) {
        buffer_t value = {0};
        subscription.owner = heir;
        subscription.is_bequeathed = true;
        subscription_record_pack(&value, &subscription);
        write_packed(catalog, ENTRY_SUBSCRIPTION, entry->key, &value);
    }
}

void subscription_claim(catalog_t *catalog, const entry_t *word, bool overrules)
{
    const entry_t *standing = catalog_find(catalog, ENTRY_SUBSCRIPTION, word->key);
    if (!standing && catalog_find_any(catalog, ENTRY_SUBSCRIPTION, word->key) && entry_is_durable_subscription(word))
        return;
    uid128_t owner = standing ? owner_of(standing) : catalog_host(catalog);
    if (!overrules && !uid_equals(owner, catalog_host(catalog)) && !host_is_gone(catalog, owner))
        return;
    if (uid_is_none(own_heir(catalog)))
        catalog_write(catalog, ENTRY_SUBSCRIPTION, word->key, word->value);
    else
        bequeath(catalog, word, own_heir(catalog));
}

/* Writing it again only confirms it. */
static void confirm_bequest(void *catalog, const entry_t *entry)
{
    subscription_record_t subscription;
    if (uid_equals(entry->writer, catalog_host(catalog)) && subscription_of(entry, &subscription) &&
        subscription.is_bequeathed)
        catalog_write(catalog, entry->kind, entry->key, entry->value);
}

void subscriptions_end_unclaimed(catalog_t *catalog)
{
    catalog_each(catalog, ENTRY_SUBSCRIPTION, confirm_bequest, catalog);
    catalog_delete_unconfirmed(catalog, ENTRY_SUBSCRIPTION);
}

typedef struct {
    catalog_t *catalog;
    uid128_t host;
    uid128_t heir;
    size_t count;
} estate_t;

static void visit_holding(void *user, const entry_t *entry)
{
    estate_t *estate = user;
    if (!uid_equals(owner_of(entry), estate->host))
        return;
    estate->count++;
    bequeath(estate->catalog, entry, estate->heir);
}

/* Give the host's queues and subscriptions to its heir, and return how many they were. */
static size_t settle_estate(catalog_t *catalog, uid128_t host, uid128_t heir)
{
    estate_t estate = {catalog, host, heir, 0};
    catalog_each(catalog, ENTRY_CLAIM, visit_holding, &estate);
    catalog_each(catalog, ENTRY_SUBSCRIPTION, visit_holding, &estate);
    return estate.count;
}

typedef struct {
    slice_t name;
    reach_t reach;
    const catalog_t *catalog;
    /* The hosts of that name, by whether they can be reached. */
    size_t counts[2];
    uid128_t found[2];
    size_t retired_namesakes;
    uid128_t heir; /* the lowest that can be reached and is staying */
} search_t;

static void consider(void *user, uid128_t host, slice_t label)
{
    search_t *search = user;
    bool is_own = uid_equals(host, catalog_host(search->catalog));
    bool is_reachable = is_own || search->reach.is_reachable(search->reach.user, host);
    if (slice_equals(label, search->name) || slice_is(search->name, uid_text(host).text)) {
        search->counts[is_reachable]++;
        search->found[is_reachable] = host;
    } else if (is_reachable && uid_is_none(retirement_find(search->catalog, host).heir) &&
               (uid_is_none(search->heir) || is_own || uid_compare(host, search->heir) < 0)) {
        search->heir = host;
    }
}

static void count_retired_namesake(void *user, const entry_t *entry)
{
    search_t *search = user;
    uid128_t host;
    member_t member;
    search->retired_namesakes += uid_parse(entry->key, &host) && member_parse(entry->value, &member) &&
                                 slice_equals(member.label, search->name) && host_is_gone(search->catalog, host);
}

zjms_err_t retirement_begin(catalog_t *catalog, slice_t name, reach_t reach, uid128_t *host)
{
    search_t search = {.name = name, .reach = reach, .catalog = catalog};
    members_each(catalog, consider, &search);
    uid128_t own = catalog_host(catalog);
    const entry_t *own_entry = catalog_find(catalog, ENTRY_MEMBER, slice_of(uid_text(own).text));
    member_t member;
    if (own_entry && member_parse(own_entry->value, &member))
        consider(&search, own, member.label);

    /* A host that was made anew has the label of its dead former self, which is the one to retire. */
    bool is_reachable = search.counts[false] == 0;
    *host = search.found[is_reachable];
    if (search.counts[is_reachable] != 1)
        return error_set(search.counts[is_reachable] == 0 ? ZJMS_ENOTFOUND : ZJMS_EINVAL,
                         "%s host of the group is called %.*s; \"zjms-admin peer list\" shows their labels and ids",
                         search.counts[is_reachable] == 0 ? "no" : "more than one", SLICE_ARGS(name));
    /* Repeating a command must not retire the successor too. */
    catalog_each(catalog, ENTRY_MEMBER, count_retired_namesake, &search);
    if (search.retired_namesakes > 0 && !host_is_gone(catalog, *host))
        return error_set(ZJMS_EINVAL,
                         "a host called %.*s is retired already; to retire the present one too, give its id, %s",
                         SLICE_ARGS(name), uid_text(*host).text);
    if (!is_reachable) {
        settle_estate(catalog, *host, own);
        write_retirement(catalog, *host, (retirement_t){true, own});
        return ZJMS_OK;
    }
    if (host_is_gone(catalog, *host))
        return ZJMS_OK;
    if (uid_is_none(search.heir))
        return error_set(ZJMS_EUNREACHABLE, "no other host can be reached to take over the queues of %.*s",
                         SLICE_ARGS(name));
    write_retirement(catalog, *host, (retirement_t){false, search.heir});
    retirement_hand_over(catalog);
    return ZJMS_OK;
}

void retirement_hand_over(catalog_t *catalog)
{
    uid128_t heir = own_heir(catalog);
    if (!uid_is_none(heir))
        settle_estate(catalog, catalog_host(catalog), heir);
}

void retirement_finish(catalog_t *catalog)
{
    uid128_t own = catalog_host(catalog), heir = own_heir(catalog);
    if (!uid_is_none(heir) && settle_estate(catalog, own, heir) == 0)
        write_retirement(catalog, own, (retirement_t){true, heir});
}
