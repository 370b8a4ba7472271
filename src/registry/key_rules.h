/*
 * Says which topics have a last_value_key.
 *
 * The dispatcher writes its rules to registry/key-rules, and they win over a program's own settings. So a program that
 * started before a reload still sends the dispatcher what it must keep. A change raises the generation of
 * REGISTRY_SUBSCRIPTIONS, which publishers watch already.
 */
#ifndef REGISTRY_KEY_RULES_H
#define REGISTRY_KEY_RULES_H

#include "base/config/settings.h"
#include "registry/home.h"

/* All zeros has no rules. */
typedef struct {
    buffer_t texts; /* as settings_list_key_rules gives them */
} key_rules_t;

zjms_err_t key_rules_write(const home_t *home, const settings_t *settings);
/* Replace the rules with the present ones. `home` and `settings` may each be NULL. */
zjms_err_t key_rules_read(key_rules_t *self, const home_t *home, const settings_t *settings);
void key_rules_free(key_rules_t *self);

/* Returns the topic's key property, which is empty if it has none. */
slice_t key_rules_find(const key_rules_t *self, slice_t topic);
/* Whether a topic that matches the pattern may have a key. */
bool key_rules_overlap(const key_rules_t *self, slice_t pattern);

/* Append to `narrow` the rules that may apply to a topic which matches the pattern. */
void key_rules_narrow(const key_rules_t *self, slice_t pattern, key_rules_t *narrow);

#endif
