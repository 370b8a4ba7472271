#include "dispatcher/relay/state.h"

#include "base/log.h"
#include "base/numbers.h"
#include "queue/users.h"

enum { CLOSE_TIMEOUT_MS = 1000 };

static void on_credit(void *relay)
{
    ((relay_t *)relay)->waiting_check_ms = 0;
}

zjms_err_t relay_new(const relay_config_t *config, relay_t **self_p)
{
    relay_t *self = *self_p = NEW(relay_t);
    *self = (relay_t){.config = *config,
                      .first_settings = settings_share(*config->settings),
                      .now_ms = clock_boot_ms(),
                      .links_by_client = map_by_number(),
                      .upstreams_by_topic = map_by_text(),
                      .retry_ms = NEVER};
    list_t *const lists[] = {&self->links,      &self->ready_links,        &self->backed_up_links,
                             &self->upstreams,  &self->wildcard_upstreams, &self->changed_feeds,
                             &self->full_feeds, &self->waiting_requests};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        list_init(lists[i]);
    zjms_err_t err = uid_random(&self->connection);
    if (err == ZJMS_OK)
        err = lock_connection(config->home, self->connection, &self->lock);
    if (err == ZJMS_OK)
        err = reactor_new_polled(&self->reactor);
    if (err != ZJMS_OK)
        return err;
    reactor_lock(self->reactor);
    err = publisher_new(self->reactor, config->home, self->first_settings, self->connection, on_credit, self,
                        &self->publisher);
    reactor_unlock(self->reactor);
    return err;
}

static void link_destroy(relay_link_t *self)
{
    self->client->on_publish = NULL;
    members_destroy(self);
    publish_end(self, false);
    list_remove(&self->in_output);
    list_remove(&self->in_relay);
    zhashx_delete(self->relay->links_by_client, &self->key);
    free(self);
}

void relay_destroy(relay_t **self_p)
{
    relay_t *self = *self_p;
    if (!self)
        return;
    LIST_EACH (relay_link_t, link, &self->links, in_relay)
        link_destroy(link);
    if (self->publisher) {
        /* Nothing else needs the mutex, but a wait releases it. */
        reactor_lock(self->reactor);
        if (publisher_close(self->publisher, clock_boot_ms() + CLOSE_TIMEOUT_MS) != ZJMS_OK)
            log_warning("%s", zjms_error_detail());
        publisher_destroy(&self->publisher);
        reactor_unlock(self->reactor);
    }
    reactor_destroy(&self->reactor);
    lock_release(&self->lock);
    zhashx_destroy(&self->links_by_client);
    zhashx_destroy(&self->upstreams_by_topic);
    settings_destroy(&self->first_settings);
    free(self);
    *self_p = NULL;
}

int relay_fd(const relay_t *self)
{
    return reactor_fd(self->reactor);
}

void relay_signal(relay_t *self)
{
    self->has_events = true;
}

static relay_link_t *link_find(const relay_t *self, const client_t *client)
{
    return map_find_number(self->links_by_client, (uintptr_t)client);
}

static relay_link_t *link_open(relay_t *self, peer_t *peer, client_t *client)
{
    relay_link_t *link = link_find(self, client);
    if (link)
        return link;
    link = NEW(relay_link_t);
    *link = (relay_link_t){.relay = self, .key = (uintptr_t)client, .peer = peer, .client = client};
    client->on_publish = publish_batch;
    client->relay_link = link;
    list_init(&link->ready_members);
    list_append(&self->links, &link->in_relay);
    zhashx_insert(self->links_by_client, &link->key, link);
    return link;
}

static zjms_err_t handle(relay_t *self, peer_t *peer, client_t *client, command_t *command, bool *is_handled_p)
{
    relay_link_t *link;
    switch (command->verb) {
    case VERB_CREDIT:
        return publish_handle_credit(link_open(self, peer, client), command, is_handled_p);
    case VERB_SEND:
        return publish_check_send(link_open(self, peer, client), command);
    case VERB_PUBLISH:
        *is_handled_p = true;
        return publish_handle(link_open(self, peer, client), command);
    case VERB_SUBSCRIBE:
    case VERB_RELEASED:
    case VERB_LATE_HOSTS:
    case VERB_LEAVE:
        *is_handled_p = true;
        return subscribe_handle(link_open(self, peer, client), command);
    case VERB_BYE:
        if ((link = link_find(self, client))) {
            publish_end(link, true);
            link_destroy(link);
        }
        return ZJMS_OK;
    default:
        return ZJMS_OK;
    }
}

bool relay_handle(relay_t *self, peer_t *peer, client_t *client, command_t *command)
{
    bool is_handled = false;
    command_t unread = *command;
    zjms_err_t err = engine_client_is_greeted(client) ? handle(self, peer, client, &unread, &is_handled) : ZJMS_OK;
    if (err != ZJMS_OK)
        engine_refuse(self->config.engine, client, command, err);
    return is_handled || err != ZJMS_OK;
}

void relay_disconnect(relay_t *self, const client_t *client)
{
    relay_link_t *link = link_find(self, client);
    if (link)
        link_destroy(link);
}

int64_t relay_work(relay_t *self, int64_t now_ms)
{
    self->now_ms = now_ms;
    if (self->has_events)
        self->has_events = reactor_poll(self->reactor);
    members_review(self);
    feeds_announce(self);
    int64_t output_ms = output_write(self);
    int64_t feeds_ms = feeds_review(self);
    int64_t waiting_ms = publish_review_waiting(self);
    reactor_flush(self->reactor);
    bool has_more = self->has_events || !list_is_empty(&self->ready_links);
    return has_more ? now_ms : MIN(output_ms, MIN(feeds_ms, waiting_ms));
}
