#include "directory/news.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/name.h"
#include "registry/names.h"
#include "registry/subscription.h"

static char *copy_text(slice_t text)
{
    char *copy = text.data ? strndup(text.data, text.size) : NULL;
    if (text.data && !copy)
        abort();
    return copy;
}

static void tell_subscription(engine_t *engine, const char *name, const entry_t *entry)
{
    record_t record = {.key = entry->key, .host = entry->writer, .value = entry->value};
    subscription_record_t subscription;
    if (!entry->value.data || !subscription_record_parse(&record, &subscription)) {
        engine_set_subscription(engine, &(announcement_t){.name = name});
        return;
    }
    char *topic = copy_text(subscription.topic), *selector = copy_text(subscription.selector);
    char *subscription_name = copy_text(subscription.name), *client_id = copy_text(subscription.client_id);
    announcement_t announcement = {
        .name = name,
        .exists = true,
        .owner = entry->writer,
        .topic = topic,
        .selector = selector,
        .subscription_name = subscription_name,
        .client_id = client_id,
        .kind = subscription.kind,
        .no_local = subscription.no_local,
    };
    engine_set_subscription(engine, &announcement);
    free(topic);
    free(selector);
    free(subscription_name);
    free(client_id);
}

void news_tell_engine(engine_t *engine, const entry_t *entry)
{
    char text[ENTRY_MAX_KEY_SIZE + 1];
    snprintf(text, sizeof text, "%.*s", SLICE_ARGS(entry->key));
    uid128_t host;
    member_t member;
    if (entry->kind == ENTRY_CLAIM && name_is_queue(entry->key)) {
        engine_set_owner(engine, text, claim_of(entry).owner);
    } else if (entry->kind == ENTRY_SUBSCRIPTION) {
        tell_subscription(engine, text, entry);
    } else if (entry->kind == ENTRY_RETIREMENT && retirement_of(entry).is_gone && uid_parse(entry->key, &host)) {
        engine_retire_member(engine, host);
    } else if (entry->kind == ENTRY_MEMBER && member_parse(entry->value, &member) && uid_parse(entry->key, &host)) {
        snprintf(text, sizeof text, "%.*s", SLICE_ARGS(member.label));
        engine_set_member(engine, host, text);
    }
}
