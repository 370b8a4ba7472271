/*
 * The directory's records in the registry, which let a client look names up without a dispatcher.
 *
 *   binding = [zjms_binding_kind_t, target]     in REGISTRY_NAMES, keyed by the name
 *   topic   = []                                in REGISTRY_TOPICS, keyed by "topic:NAME", for each declared topic
 *   member  = [label, endpoint | nil]           in REGISTRY_MEMBERS, keyed by the host's id in hexadecimal
 */
#ifndef REGISTRY_NAMES_H
#define REGISTRY_NAMES_H

#include <zjms/directory.h>

#include "base/config/settings.h"
#include "registry/record.h"

typedef struct {
    zjms_binding_kind_t kind;
    slice_t target; /* a canonical destination, or a factory's settings file, which is empty for none */
} binding_t;

typedef struct {
    slice_t label;
    slice_t endpoint; /* absent for a host that does not listen */
} member_t;

/* Check that `name` may be bound to that kind of object. Gives ZJMS_EINVAL or ZJMS_ETOOLARGE. */
zjms_err_t binding_check_name(slice_t name, zjms_binding_kind_t kind);
void binding_pack(buffer_t *out, const binding_t *binding);
bool binding_parse(slice_t value, binding_t *binding);

void member_pack(buffer_t *out, const member_t *member);
bool member_parse(slice_t value, member_t *member);

/* The factories that always resolve, for any domain, for queues and for topics. */
enum { BUILT_IN_FACTORY_COUNT = 3 };
extern const char *const built_in_factories[BUILT_IN_FACTORY_COUNT];

/* Whether the topic was created by an administrator, or a stored subscription has exactly that topic. */
bool topic_exists(const home_t *home, slice_t topic);
/* For topics whose auto_create is false. ZJMS_EDESTINATION unless an administrator has created `topic`. */
zjms_err_t topic_check_declared(const home_t *home, slice_t topic);
/* Fail with ZJMS_EDESTINATION for a topic that the settings forbid. Other destinations pass. */
zjms_err_t topic_check(const home_t *home, const settings_t *settings, slice_t destination);

#endif
