/* Answers VERB_RECORDS with those of the registry's records that the client's user may know of. */
#include "dispatcher/network/state.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "base/pack.h"
#include "registry/names.h"
#include "registry/subscriber.h"
#include "registry/subscription.h"

/* Reading files holds up every client, so a link may use a tenth of the time for it, and run a little ahead of that. */
enum { TIME_SHARE = 10, MOST_AHEAD_MS = 10000 };

typedef struct {
    const network_link_t *link;
    registry_kind_t kind;
    buffer_t rows;
    uint32_t count;
} listing_t;

static bool may(const listing_t *self, right_t right, slice_t destination)
{
    return access_allows(self->link->network->config.access, self->link->client, right, destination);
}

static bool may_use(const listing_t *self, slice_t destination)
{
    return may(self, RIGHT_SEND, destination) || may(self, RIGHT_RECEIVE, destination) ||
           may(self, RIGHT_MANAGE, destination);
}

/* The caller packs the value next, and then `more_fields` others. */
static buffer_t *begin_row(listing_t *self, const record_t *record, uint32_t more_fields)
{
    self->count++;
    pack_array(&self->rows, 3 + more_fields);
    pack_bin(&self->rows, record->key.data, record->key.size);
    pack_uid(&self->rows, record->host);
    return &self->rows;
}

static buffer_t *add_row(listing_t *self, const record_t *record, uint32_t more_fields)
{
    buffer_append(begin_row(self, record, more_fields), record->value.data, record->value.size);
    return &self->rows;
}

/*
 * A factory's file is on this machine, so the row adds what the client cannot do without: the client id. Only an
 * administrator is told the path.
 */
static void add_factory(listing_t *self, const record_t *record, slice_t path)
{
    const settings_t *settings = NULL;
    char *text = text_copy(path);
    bool is_read =
        path.size == 0 || settings_load_beside(network_settings(self->link->network), text, &settings) == ZJMS_OK;
    buffer_t *out = begin_row(self, record, 2);
    bool shows_path = access_manages_system(self->link->network->config.access, self->link->client);
    binding_pack(out, &(binding_t){ZJMS_BINDING_FACTORY, shows_path ? path : slice_of("")});
    pack_bool(out, is_read);
    pack_text(out, settings ? settings->client_id : NULL);
    settings_destroy(&settings);
    free(text);
}

static void add_name(listing_t *self, const record_t *record)
{
    binding_t binding;
    if (!binding_parse(record->value, &binding))
        return;
    if (binding.kind == ZJMS_BINDING_FACTORY)
        add_factory(self, record, binding.target);
    else if (may_use(self, binding.target))
        add_row(self, record, 0);
}

static void add_subscriber(listing_t *self, const record_t *record)
{
    subscriber_record_t subscriber;
    subscriber_counters_t counters;
    if (!subscriber_record_parse(record, &subscriber) || !may(self, RIGHT_MANAGE, subscriber.topic))
        return;
    buffer_t *out = add_row(self, record, 1);
    if (subscriber_counters_read(self->link->network->config.home, subscriber.id, &counters))
        subscriber_counters_pack(out, &counters);
    else
        pack_nil(out);
}

static zjms_err_t add_record(void *listing, const record_t *record)
{
    listing_t *self = listing;
    subscription_record_t subscription;
    member_t member;
    if (self->kind == REGISTRY_NAMES)
        add_name(self, record);
    else if (self->kind == REGISTRY_SUBSCRIBERS)
        add_subscriber(self, record);
    else if (self->kind == REGISTRY_MEMBERS && member_parse(record->value, &member))
        member_pack(begin_row(self, record, 0), &(member_t){.label = member.label});
    else if ((self->kind == REGISTRY_TOPICS && may_use(self, record->key)) ||
             (self->kind == REGISTRY_SUBSCRIPTIONS && subscription_record_parse(record, &subscription) &&
              may(self, RIGHT_MANAGE, subscription.topic)))
        add_row(self, record, 0);
    return ZJMS_OK;
}

static zjms_err_t gather(listing_t *self, slice_t key)
{
    const home_t *home = self->link->network->config.home;
    if (!key.data)
        return record_each(home, self->kind, add_record, self);
    buffer_t storage = {0};
    record_t record;
    zjms_err_t err = record_get(home, self->kind, key, &storage, &record);
    if (err == ZJMS_OK)
        add_record(self, &record);
    buffer_free(&storage);
    return err == ZJMS_ENOTFOUND ? ZJMS_OK : err;
}

zjms_err_t records_answer(network_link_t *link, command_t *command)
{
    listing_t listing = {.link = link, .kind = (registry_kind_t)scan_uint_up_to(&command->fields, REGISTRY_MEMBERS)};
    slice_t key = scan_str_or_nil(&command->fields);
    if (command->fields.failed || listing.kind == REGISTRY_TEMPORARIES || listing.kind == REGISTRY_END_RECORDS)
        return error_malformed_fields();
    int64_t started_ms = clock_boot_ms();
    if (link->listings_paid_ms > started_ms + MOST_AHEAD_MS)
        return error_set(ZJMS_EBUSY, "this connection asks for listings too often; try again in a few seconds");
    zjms_err_t err = gather(&listing, key);
    int64_t spent_ms = clock_boot_ms() - started_ms;
    link->listings_paid_ms = MAX(link->listings_paid_ms, started_ms) + TIME_SHARE * spent_ms;
    if (err == ZJMS_OK && listing.rows.failed)
        err = error_no_memory();
    if (err == ZJMS_OK) {
        buffer_t *out = link_reply(link, command, 1);
        pack_array(out, listing.count);
        buffer_append(out, listing.rows.data, listing.rows.size);
    }
    buffer_free(&listing.rows);
    return err;
}
