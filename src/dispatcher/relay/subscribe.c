/* Starts and ends network subscribers, and takes their credit. */
#include "dispatcher/relay/state.h"

#include "base/name.h"
#include "base/numbers.h"
#include "base/pack.h"
#include "queue/delivery/connection.h"
#include "registry/names.h"

static void member_destroy(relay_member_t *self)
{
    upstream_t *upstream = self->feed->upstream;
    zhashx_delete(self->link->members, &self->number);
    list_remove(&self->in_ready);
    feed_leave(self);
    upstream_close(upstream);
    zmq_msg_close(&self->current);
    self->link->client->relayed_count--;
    free(self);
}

void members_destroy(relay_link_t *link)
{
    if (!link->members)
        return;
    for (relay_member_t *member; (member = zhashx_first(link->members));)
        member_destroy(member);
    zhashx_destroy(&link->members);
    link->relay->subscribing_count--;
}

static zjms_err_t check_member(const relay_member_t *self)
{
    const upstream_t *upstream = self->feed->upstream;
    if (!access_allows(upstream->relay->config.access, self->link->client, RIGHT_RECEIVE, slice_of(upstream->topic)))
        return error_set(ZJMS_ESECURITY, "the user's right to receive from %s was revoked", upstream->topic);
    if (filter_is_too_costly(self->feed))
        return error_set(ZJMS_ERESOURCE, "the selector on %s takes too much of the dispatcher's time", upstream->topic);
    return ZJMS_OK;
}

static void review_link(relay_link_t *link)
{
    zlistx_t *members = must_have(zhashx_values(link->members));
    for (relay_member_t *member = zlistx_first(members); member; member = zlistx_next(members)) {
        zjms_err_t err = check_member(member);
        if (err == ZJMS_OK)
            continue;
        buffer_t *out = peer_send_buffer(link->peer);
        command_pack(out, VERB_ENDED, 0, 3);
        pack_uint(out, member->number);
        pack_uint(out, err);
        pack_text(out, zjms_error_detail());
        member_destroy(member);
    }
    zlistx_destroy(&members);
}

void members_review(relay_t *relay)
{
    uint64_t revocations = access_revocations(relay->config.access);
    if (revocations == relay->revocations && !relay->has_costly_feeds)
        return;
    relay->revocations = revocations;
    relay->has_costly_feeds = false;
    LIST_EACH (relay_link_t, link, &relay->links, in_relay)
        if (link->members)
            review_link(link);
}

static zjms_err_t check_request(const relay_link_t *link, const relay_request_t *request, const policy_t *policy)
{
    const relay_t *relay = link->relay;
    if (link->members && map_find_number(link->members, request->consumer))
        return error_set(ZJMS_EPROTOCOL, "that consumer number is in use");
    /* This is how an operator keeps a user from holding up a topic's publishers. */
    if (request->has_on_slow && request->on_slow == ZJMS_ON_SLOW_BLOCK && policy->on_slow != ZJMS_ON_SLOW_BLOCK)
        return error_set(ZJMS_ESECURITY,
                         "the dispatcher's on_slow for %.*s does not let a network client block its publishers",
                         SLICE_ARGS(request->topic));
    return topic_check(relay->config.home, relay_settings(relay), request->topic);
}

static relay_member_t *member_new(relay_link_t *link, uint64_t number, int64_t stall_timeout_ms)
{
    relay_member_t *self = NEW(relay_member_t);
    *self = (relay_member_t){.number = number,
                             .link = link,
                             .first_unknown = NO_POSITION,
                             .last_unknown = NO_POSITION,
                             .stall_timeout_ms = stall_timeout_ms,
                             .awaited_since_ms = NEVER};
    zmq_msg_init(&self->current);
    if (!link->members) {
        link->members = map_by_number();
        link->relay->subscribing_count++;
    }
    zhashx_insert(link->members, &self->number, self);
    link->client->relayed_count++;
    return self;
}

static void answer(relay_link_t *link, const command_t *command, slice_t topic, const policy_t *policy)
{
    key_rules_t all = {0}, rules = {0};
    settings_list_key_rules(relay_settings(link->relay), &all.texts);
    key_rules_narrow(&all, topic, &rules);
    buffer_t *out = peer_send_buffer(link->peer);
    reply_pack(out, command->request, RELAY_TERMS_FIELDS);
    relay_terms_pack(out, policy, buffer_slice(&rules.texts));
    key_rules_free(&all);
    key_rules_free(&rules);
}

static zjms_err_t subscribe(relay_link_t *link, command_t *command)
{
    relay_t *relay = link->relay;
    relay_request_t request;
    if (!relay_request_scan(&command->fields, &request) || command->request == 0)
        return error_malformed_fields();
    zjms_err_t err = name_check(request.topic, true);
    if (err != ZJMS_OK)
        return err;
    policy_t policy = settings_policy(relay_settings(relay), request.topic);
    selector_t *selector = NULL;
    upstream_t *upstream = NULL;
    err = check_request(link, &request, &policy);
    if (request.has_on_slow)
        policy.on_slow = request.on_slow;
    if (err == ZJMS_OK)
        err = selector_compile(request.selector, &selector);
    slice_t selector_text = selector ? request.selector : (slice_t){0};
    /* What has arrived by now was published before this subscriber came. */
    relay->has_events = reactor_poll(relay->reactor);
    if (err == ZJMS_OK)
        err = upstream_open(relay, request.topic, selector_text, policy.on_slow, &upstream);
    if (err != ZJMS_OK) {
        selector_destroy(&selector);
        return err;
    }
    uid128_t excluded = request.no_local ? link->client->connection->id : (uid128_t){0};
    feed_join(upstream, selector_text, selector, excluded, member_new(link, request.consumer, policy.stall_timeout_ms));
    answer(link, command, request.topic, &policy);
    return ZJMS_OK;
}

static void take_credit(relay_member_t *member, uint64_t released)
{
    released = MIN(released, member->sent);
    if (released <= member->released)
        return;
    member->released = released;
    feed_note_progress(member);
    output_wake(member);
}

static void take_late_hosts(const relay_member_t *member, scan_t *fields)
{
    const upstream_t *upstream = member->feed->upstream;
    late_hosts_t late = {.is_all_others = scan_nil(fields), .subscribed = upstream->subscribed};
    slice_t ids = late.is_all_others ? (slice_t){0} : scan_bin(fields);
    if (ids.size % UID_SIZE != 0 || ids.size > RELAY_MOST_LATE_HOSTS * (size_t)UID_SIZE)
        scan_fail(fields);
    if (fields->failed || !relay_settings(upstream->relay)->listen)
        return;
    buffer_append(&late.ids, ids.data, ids.size);
    subscriber_add_late_hosts(upstream->subscriber, late);
}

zjms_err_t subscribe_handle(relay_link_t *link, command_t *command)
{
    if (command->verb == VERB_SUBSCRIBE)
        return subscribe(link, command);
    scan_t *fields = &command->fields;
    uint64_t number = scan_uint(fields);
    /* It may have been ended while the command was on its way. */
    relay_member_t *member = link->members && !fields->failed ? map_find_number(link->members, number) : NULL;
    if (member && command->verb == VERB_RELEASED)
        take_credit(member, scan_uint(fields));
    else if (member && command->verb == VERB_LATE_HOSTS)
        take_late_hosts(member, fields);
    else if (member)
        member_destroy(member);
    if (fields->failed)
        return error_malformed_fields();
    if (command->request == 0)
        return ZJMS_OK;
    /* A client that polls takes the reply to mean that nothing more is waiting. */
    feeds_announce(link->relay);
    output_write_link(link);
    reply_pack(peer_send_buffer(link->peer), command->request, 0);
    return ZJMS_OK;
}
