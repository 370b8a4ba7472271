#include "base/config/setting.h"

#include <stdlib.h>

#include "base/numbers.h"

#define FIELD(member) offsetof(settings_t, member), sizeof(((settings_t *)NULL)->member)
#define DISPATCHER SETTING_READ_BY_DISPATCHER
#define CLIENT SETTING_READ_BY_CLIENT
#define RELOADS SETTING_RELOADS

const setting_t setting_table[] = {
    {"home", SETTING_FOR_FACTORY, CLIENT, FIELD(home), &setting_path},
    {"client_id", SETTING_FOR_FACTORY, CLIENT, FIELD(client_id), &setting_label},
    {"host", SETTING_FOR_HOME, DISPATCHER, FIELD(host), &setting_label},
    {"group", SETTING_FOR_HOME, DISPATCHER, FIELD(group), &setting_label},
    {"listen", SETTING_FOR_HOME, DISPATCHER | CLIENT | SETTING_CHECKED_BY_DISPATCHER, FIELD(listen), &setting_address},
    {"advertise", SETTING_FOR_HOME, DISPATCHER | CLIENT | SETTING_CHECKED_BY_DISPATCHER, FIELD(advertise),
     &setting_address},
    {"peers", SETTING_FOR_HOME, DISPATCHER, FIELD(peers), &setting_addresses},
    {"key_file", SETTING_FOR_HOME, DISPATCHER | CLIENT | SETTING_CHECKED_BY_DISPATCHER, FIELD(key_file),
     &setting_optional_path},
    {"beacon", SETTING_FOR_HOME, DISPATCHER, FIELD(beacon), &setting_interface},
    {"topic_ports", SETTING_FOR_HOME, CLIENT | RELOADS, FIELD(topic_ports), &setting_ports},
    {"url", SETTING_FOR_HOME, CLIENT | RELOADS, FIELD(url), &setting_addresses},
    {"server_key", SETTING_FOR_HOME, CLIENT | RELOADS, FIELD(server_key), &setting_public_key},
    {"user", SETTING_FOR_HOME, CLIENT | RELOADS, FIELD(user), &setting_label},
    {"password", SETTING_FOR_HOME, CLIENT | RELOADS | SETTING_SECRET, FIELD(password), &setting_password},
    {"client_listen", SETTING_FOR_HOME, DISPATCHER, FIELD(client_listen), &setting_address},
    {"client_advertise", SETTING_FOR_HOME, DISPATCHER, FIELD(client_advertise), &setting_address},
    {"heartbeat_timeout", SETTING_FOR_HOME, DISPATCHER, FIELD(heartbeat_timeout_ms), &setting_finite_duration},
    {"resume_timeout", SETTING_FOR_HOME, DISPATCHER, FIELD(resume_timeout_ms), &setting_finite_duration},
    {"max_clients", SETTING_FOR_HOME, DISPATCHER | RELOADS, FIELD(max_clients), &setting_count_limit},
    {"user_max_connections", SETTING_FOR_HOME, DISPATCHER | RELOADS, FIELD(user_max_connections), &setting_count_limit},
    {"user_max_objects", SETTING_FOR_HOME, DISPATCHER | RELOADS, FIELD(user_max_objects), &setting_count_limit},
    {"user_max_message_size", SETTING_FOR_HOME, DISPATCHER, FIELD(user_max_message_size), &setting_limit},
    {"user_max_memory", SETTING_FOR_HOME, DISPATCHER | RELOADS, FIELD(user_max_memory), &setting_memory},
    {"store", SETTING_FOR_HOME, DISPATCHER | SETTING_SECRET, FIELD(store), &setting_store},
    {"lease_timeout", SETTING_FOR_HOME, DISPATCHER, FIELD(lease_timeout_ms), &setting_lease_timeout},
    {"max_memory", SETTING_FOR_HOME, DISPATCHER | RELOADS, FIELD(max_memory), &setting_memory},
    {"max_disk", SETTING_FOR_HOME, DISPATCHER | RELOADS, FIELD(max_disk), &setting_limit},
    {"max_message_size", SETTING_FOR_HOME, DISPATCHER | CLIENT | RELOADS, FIELD(max_message_size),
     &setting_message_size},
    {"connect_timeout", SETTING_FOR_HOME, CLIENT | RELOADS, FIELD(connect_timeout_ms), &setting_duration},
    {"send_timeout", SETTING_FOR_HOME, CLIENT | RELOADS, FIELD(send_timeout_ms), &setting_duration},
    {"close_timeout", SETTING_FOR_HOME, CLIENT | RELOADS, FIELD(close_timeout_ms), &setting_duration},
    {"outcome_retention", SETTING_FOR_HOME, DISPATCHER | RELOADS, FIELD(outcome_retention_ms), &setting_duration},
    {"shared_memory", SETTING_FOR_HOME, DISPATCHER | CLIENT, FIELD(shared_memory), &setting_switch},
    {"auto_create", SETTING_FOR_DESTINATION, DISPATCHER | RELOADS, FIELD(policy.auto_create), &setting_switch},
    {"literal_names", SETTING_FOR_DESTINATION, DISPATCHER | CLIENT | RELOADS, FIELD(policy.literal_names),
     &setting_switch},
    {"max_deliveries", SETTING_FOR_DESTINATION, DISPATCHER | RELOADS, FIELD(policy.max_deliveries),
     &setting_deliveries},
    {"redelivery_delay", SETTING_FOR_DESTINATION, DISPATCHER | RELOADS, FIELD(policy.redelivery_delay_ms),
     &setting_redelivery_delay},
    {"redelivery_backoff", SETTING_FOR_DESTINATION, DISPATCHER | RELOADS, FIELD(policy.redelivery_backoff),
     &setting_backoff},
    {"max_redelivery_delay", SETTING_FOR_DESTINATION, DISPATCHER | RELOADS, FIELD(policy.max_redelivery_delay_ms),
     &setting_age},
    {"max_age", SETTING_FOR_DESTINATION, DISPATCHER | RELOADS, FIELD(policy.max_age_ms), &setting_age},
    {"on_expiry", SETTING_FOR_DESTINATION, DISPATCHER | RELOADS, FIELD(policy.on_expiry),
     SETTING_CHOICE("drop", "dead_letter")},
    {"max_size", SETTING_FOR_DESTINATION, DISPATCHER | RELOADS, FIELD(policy.max_size), &setting_limit},
    {"when_full", SETTING_FOR_DESTINATION, DISPATCHER | RELOADS, FIELD(policy.when_full),
     SETTING_CHOICE("block", "refuse", "drop_oldest")},
    {"on_slow", SETTING_FOR_DESTINATION, CLIENT | RELOADS, FIELD(policy.on_slow),
     SETTING_CHOICE("block", "drop", "conflate")},
    {"last_value_key", SETTING_FOR_DESTINATION, DISPATCHER | CLIENT | RELOADS, FIELD(policy.last_value_key),
     &setting_property},
    {"stall_timeout", SETTING_FOR_DESTINATION, CLIENT | RELOADS, FIELD(policy.stall_timeout_ms), &setting_duration},
    {"loan_timeout", SETTING_FOR_DESTINATION, DISPATCHER | RELOADS, FIELD(policy.loan_timeout_ms), &setting_duration},
    {"require_all_hosts", SETTING_FOR_DESTINATION, DISPATCHER | CLIENT | RELOADS, FIELD(policy.require_all_hosts),
     &setting_switch},
    {0},
};

const size_t setting_count = COUNT_OF(setting_table) - 1;

const setting_t *setting_find(const char *key)
{
    for (const setting_t *setting = setting_table; setting->key; setting++)
        if (strcmp(setting->key, key) == 0)
            return setting;
    return NULL;
}

zjms_err_t setting_apply(const setting_t *self, const char *label, const char *value, const char *file,
                         settings_t *settings)
{
    zjms_err_t err = setting_type_parse(self->type, value, file, (char *)settings + self->offset);
    if (err == ZJMS_OK || err == ZJMS_ENOMEM)
        return err;
    return error_set(ZJMS_ECONFIG, "%s: %s", label, zjms_error_detail());
}

void setting_print(const setting_t *self, const settings_t *settings, buffer_t *out)
{
    const void *field = (const char *)settings + self->offset;
    bool is_unset = self->type->is_allocated && !*(void *const *)field;
    if (!(self->flags & SETTING_SECRET) || is_unset)
        setting_type_print(self->type, field, out);
    else if (self->type->print_redacted)
        self->type->print_redacted(field, out);
    else
        buffer_printf(out, "(hidden)");
}

void setting_free_all(settings_t *settings)
{
    for (const setting_t *setting = setting_table; setting->key; setting++)
        if (setting->type->is_allocated)
            free(*(void **)((char *)settings + setting->offset));
    *settings = (settings_t){0};
}
