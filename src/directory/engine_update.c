#include "directory/engine_update.h"

#include <stdlib.h>

#include "base/name.h"
#include "queue/util/memory.h"
#include "registry/names.h"

void engine_pass_subscription(engine_t *engine, const entry_t *entry,
                              void (*take)(engine_t *engine, const announcement_t *announcement))
{
    entry_name_t name = entry_name(entry);
    subscription_record_t subscription;
    if (!subscription_of(entry, &subscription)) {
        take(engine, &(announcement_t){.name = name.text});
        return;
    }
    char *topic = text_copy(subscription.topic), *selector = text_copy(subscription.selector);
    char *subscription_name = text_copy(subscription.name), *client_id = text_copy(subscription.client_id);
    char *user = text_copy(subscription.user);
    announcement_t announcement = {
        .name = name.text,
        .exists = true,
        .owner = subscription.owner,
        .is_reassigned = subscription.is_reassigned,
        .is_pending = subscription.is_pending,
        .has_late_hosts = subscription.has_late_hosts,
        .topic = topic,
        .selector = selector,
        .subscription_name = subscription_name,
        .client_id = client_id,
        .kind = subscription.kind,
        .no_local = subscription.no_local,
        .user = user,
    };
    take(engine, &announcement);
    free(topic);
    free(selector);
    free(subscription_name);
    free(client_id);
    free(user);
}

void engine_update_from_entry(engine_t *engine, const entry_t *entry)
{
    uid128_t host;
    member_t member;
    if (entry->kind == ENTRY_CLAIM && name_is_queue(entry->key)) {
        engine_set_owner(engine, entry_name(entry).text, claim_of(entry).owner);
    } else if (entry->kind == ENTRY_SUBSCRIPTION) {
        engine_pass_subscription(engine, entry, engine_set_subscription);
    } else if (entry->kind == ENTRY_RETIREMENT && retirement_of(entry).is_gone && uid_parse(entry->key, &host)) {
        engine_retire_member(engine, host);
    } else if (entry->kind == ENTRY_MEMBER && member_parse(entry->value, &member) && uid_parse(entry->key, &host)) {
        char *label = text_copy(member.label);
        engine_set_member(engine, host, label);
        free(label);
    }
}
