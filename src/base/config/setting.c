#include "base/config/setting.h"

#include <stdlib.h>
#include <strings.h>

#include "base/config/properties.h"
#include "base/config/quantity.h"
#include "base/list.h"
#include "base/name.h"
#include "base/numbers.h"
#include "base/utf8.h"

#define TCP "tcp://"
#define LIST_SEPARATORS ", \t"

/* The index of `value` among the NULL-ended `words`, or -1. */
static int find_word(const char *value, const char *const *words)
{
    for (int i = 0; words[i]; i++)
        if (strcasecmp(value, words[i]) == 0)
            return i;
    return -1;
}

#define FIND_WORD(value, ...) find_word(value, (const char *const[]){__VA_ARGS__, NULL})

static bool is_none(const char *value)
{
    return FIND_WORD(value, "", "none") >= 0;
}

static zjms_err_t replace_text(char **field, const char *value)
{
    free(*field);
    *field = value ? strdup(value) : NULL;
    return value && !*field ? error_no_memory() : ZJMS_OK;
}

static zjms_err_t parse_label(const char *value, const char *file __attribute__((unused)), void *field)
{
    if (!*value || strlen(value) > NAME_MAX_SIZE || !utf8_is_printable(slice_of(value)))
        return error_set(ZJMS_ECONFIG, "write 1 to %d bytes of text with no control characters", NAME_MAX_SIZE);
    return replace_text(field, value);
}

static zjms_err_t parse_path(const char *value, const char *file, void *field)
{
    if (!*value)
        return error_set(ZJMS_ECONFIG, "the path is missing");
    replace_text(field, NULL);
    return properties_resolve_path(file, value, field);
}

static zjms_err_t parse_optional_path(const char *value, const char *file, void *field)
{
    return is_none(value) ? replace_text(field, NULL) : parse_path(value, file, field);
}

static zjms_err_t parse_interface(const char *value, const char *file, void *field)
{
    return is_none(value) || FIND_WORD(value, "off") == 0 ? replace_text(field, NULL) : parse_label(value, file, field);
}

static bool read_port(const char *text, uint16_t *port)
{
    uint64_t number;
    bool is_port = quantity_parse_count(text, UINT16_MAX, &number) == ZJMS_OK && number > 0;
    *port = (uint16_t)number;
    return is_port;
}

static zjms_err_t check_address(const char *value)
{
    const char *colon = strrchr(value, ':');
    uint16_t port;
    if (!slice_starts_with(slice_of(value), TCP) || colon <= value + strlen(TCP) || !read_port(colon + 1, &port) ||
        strpbrk(value, LIST_SEPARATORS ";") || strlen(value) > NAME_MAX_SIZE || !utf8_is_printable(slice_of(value)))
        return error_set(ZJMS_ECONFIG,
                         "\"%.100s\" is not an address: write tcp://ADDRESS:PORT, with a port from 1 to "
                         "65535",
                         value);
    return ZJMS_OK;
}

static zjms_err_t parse_address(const char *value, const char *file __attribute__((unused)), void *field)
{
    if (is_none(value))
        return replace_text(field, NULL);
    zjms_err_t err = check_address(value);
    return err != ZJMS_OK ? err : replace_text(field, value);
}

/* The list and its texts are one allocation. */
static zjms_err_t parse_addresses(const char *value, const char *file __attribute__((unused)), void *field)
{
    if (is_none(value))
        value = "";
    size_t size = strlen(value) + 1, slots = size / 2 + 1;
    char **list = calloc(1, slots * sizeof *list + size);
    if (!list)
        return error_no_memory();
    free(*(char ***)field);
    *(char ***)field = list;
    char *rest = memcpy(list + slots, value, size);
    for (char *address; (address = strtok_r(rest, LIST_SEPARATORS, &rest));) {
        zjms_err_t err = check_address(address);
        if (err != ZJMS_OK)
            return err;
        *list++ = address;
    }
    return ZJMS_OK;
}

static zjms_err_t parse_ports(const char *value, const char *file __attribute__((unused)), void *field)
{
    port_range_t *range = field;
    *range = (port_range_t){0};
    if (FIND_WORD(value, "any") == 0)
        return ZJMS_OK;
    char first[16] = "";
    size_t size = strcspn(value, "-");
    memcpy(first, value, size < sizeof first ? size : 0);
    const char *last = value[size] ? value + size + 1 + strspn(value + size + 1, " \t") : first;
    if (!read_port(first, &range->first) || !read_port(last, &range->last) || range->first > range->last)
        return error_set(ZJMS_ECONFIG, "\"%.60s\" is not a range of ports: write one like 7000-7099, or any", value);
    return ZJMS_OK;
}

static zjms_err_t parse_size_from(const char *value, uint64_t least, const char *least_text, uint64_t *bytes)
{
    zjms_err_t err = quantity_parse_size(value, bytes);
    if (err == ZJMS_OK && *bytes < least)
        return error_set(ZJMS_ECONFIG, "\"%.60s\" is too small: the least is %s", value, least_text);
    return err;
}

static zjms_err_t parse_memory(const char *value, const char *file __attribute__((unused)), void *field)
{
    return parse_size_from(value, MIB, "1MiB", field);
}

static zjms_err_t parse_message_size(const char *value, const char *file __attribute__((unused)), void *field)
{
    zjms_err_t err = parse_size_from(value, 1, "1 byte", field);
    /* SQLite holds at most a billion bytes in a row. */
    if (err == ZJMS_OK && *(uint64_t *)field > 896 * MIB)
        return error_set(ZJMS_ECONFIG, "\"%.60s\" is too large: the most is 896MiB", value);
    return err;
}

static zjms_err_t parse_limit(const char *value, const char *file __attribute__((unused)), void *field)
{
    *(uint64_t *)field = 0;
    return FIND_WORD(value, "none") == 0 ? ZJMS_OK
                                         : parse_size_from(value, 1, "1 byte; write none for no limit", field);
}

static zjms_err_t parse_duration(const char *value, const char *file __attribute__((unused)), void *field)
{
    return quantity_parse_duration(value, field);
}

static zjms_err_t parse_finite_duration(const char *value, const char *file, void *field)
{
    zjms_err_t err = parse_duration(value, file, field);
    if (err == ZJMS_OK && *(int64_t *)field == ZJMS_FOREVER)
        return error_set(ZJMS_ECONFIG, "this cannot be forever");
    return err;
}

static zjms_err_t parse_redelivery_delay(const char *value, const char *file, void *field)
{
    CONTAINER_OF(field, policy_t, redelivery_delay_ms)->has_redelivery_delay = true;
    return parse_finite_duration(value, file, field);
}

static zjms_err_t parse_deliveries(const char *value, const char *file __attribute__((unused)), void *field)
{
    uint64_t count = 0;
    if (FIND_WORD(value, "none") != 0 && quantity_parse_count(value, 65000, &count) != ZJMS_OK)
        return error_set(ZJMS_ECONFIG, "%s, or none", zjms_error_detail());
    *(uint32_t *)field = (uint32_t)count;
    return ZJMS_OK;
}

static zjms_err_t parse_switch(const char *value, const char *file __attribute__((unused)), void *field)
{
    int index = FIND_WORD(value, "false", "true", "no", "yes", "off", "on");
    if (index < 0)
        return error_set(ZJMS_ECONFIG, "\"%.60s\" is neither true nor false", value);
    *(bool *)field = index % 2 == 1;
    return ZJMS_OK;
}

static zjms_err_t parse_when_full(const char *value, const char *file __attribute__((unused)), void *field)
{
    int index = FIND_WORD(value, "block", "refuse", "drop_oldest");
    if (index < 0)
        return error_set(ZJMS_ECONFIG, "\"%.60s\" is not one of block, refuse and drop_oldest", value);
    *(when_full_t *)field = (when_full_t)index;
    return ZJMS_OK;
}

static zjms_err_t parse_on_slow(const char *value, const char *file __attribute__((unused)), void *field)
{
    int index = FIND_WORD(value, "block", "drop");
    if (index < 0)
        return error_set(ZJMS_ECONFIG, "\"%.60s\" is neither block nor drop", value);
    *(zjms_on_slow_t *)field = (zjms_on_slow_t)index;
    return ZJMS_OK;
}

#define FIELD(member) offsetof(settings_t, member), sizeof(((settings_t *)NULL)->member)

const setting_t setting_table[] = {
    {"home", SETTING_FOR_FACTORY, FIELD(home), parse_path},
    {"client_id", SETTING_FOR_FACTORY, FIELD(client_id), parse_label},
    {"host", SETTING_FOR_HOME, FIELD(host), parse_label},
    {"group", SETTING_FOR_HOME, FIELD(group), parse_label},
    {"listen", SETTING_FOR_HOME, FIELD(listen), parse_address},
    {"advertise", SETTING_FOR_HOME, FIELD(advertise), parse_address},
    {"peers", SETTING_FOR_HOME, FIELD(peers), parse_addresses},
    {"key_file", SETTING_FOR_HOME, FIELD(key_file), parse_optional_path},
    {"beacon", SETTING_FOR_HOME, FIELD(beacon), parse_interface},
    {"topic_ports", SETTING_FOR_HOME, FIELD(topic_ports), parse_ports},
    {"max_memory", SETTING_FOR_HOME, FIELD(max_memory), parse_memory},
    {"max_disk", SETTING_FOR_HOME, FIELD(max_disk), parse_limit},
    {"max_message_size", SETTING_FOR_HOME, FIELD(max_message_size), parse_message_size},
    {"connect_timeout", SETTING_FOR_HOME, FIELD(connect_timeout_ms), parse_duration},
    {"send_timeout", SETTING_FOR_HOME, FIELD(send_timeout_ms), parse_duration},
    {"close_timeout", SETTING_FOR_HOME, FIELD(close_timeout_ms), parse_duration},
    {"outcome_retention", SETTING_FOR_HOME, FIELD(outcome_retention_ms), parse_duration},
    {"auto_create", SETTING_FOR_DESTINATION, FIELD(policy.auto_create), parse_switch},
    {"literal_names", SETTING_FOR_DESTINATION, FIELD(policy.literal_names), parse_switch},
    {"max_deliveries", SETTING_FOR_DESTINATION, FIELD(policy.max_deliveries), parse_deliveries},
    {"redelivery_delay", SETTING_FOR_DESTINATION, FIELD(policy.redelivery_delay_ms), parse_redelivery_delay},
    {"max_size", SETTING_FOR_DESTINATION, FIELD(policy.max_size), parse_limit},
    {"when_full", SETTING_FOR_DESTINATION, FIELD(policy.when_full), parse_when_full},
    {"on_slow", SETTING_FOR_DESTINATION, FIELD(policy.on_slow), parse_on_slow},
    {"stall_timeout", SETTING_FOR_DESTINATION, FIELD(policy.stall_timeout_ms), parse_duration},
    {"loan_timeout", SETTING_FOR_DESTINATION, FIELD(policy.loan_timeout_ms), parse_duration},
    {"require_all_hosts", SETTING_FOR_DESTINATION, FIELD(policy.require_all_hosts), parse_switch},
    {0},
};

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
    zjms_err_t err = self->parse(value, file, (char *)settings + self->offset);
    if (err == ZJMS_OK || err == ZJMS_ENOMEM)
        return err;
    return error_set(ZJMS_ECONFIG, "%s: %s", label, zjms_error_detail());
}

void setting_free_all(settings_t *settings)
{
    void *owned[] = {settings->home,      settings->client_id, settings->host,     settings->group, settings->listen,
                     settings->advertise, settings->peers,     settings->key_file, settings->beacon};
    for (size_t i = 0; i < COUNT_OF(owned); i++)
        free(owned[i]);
    *settings = (settings_t){0};
}
