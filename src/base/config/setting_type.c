#include "base/config/setting_type.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>
#include <zmq.h>

#include "base/config/properties.h"
#include "base/config/quantity.h"
#include "base/config/settings.h"
#include "base/list.h"
#include "base/name.h"
#include "base/numbers.h"
#include "base/uid.h"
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

static zjms_err_t parse_public_key(const char *value, const char *file __attribute__((unused)), void *field)
{
    enum { Z85_SIZE = 40 };
    uid128_t halves[2];
    char z85[Z85_SIZE + 1];
    size_t size = strlen(value);
    if (size == Z85_SIZE && utf8_is_printable(slice_of(value)) && zmq_z85_decode((uint8_t *)halves, value))
        return replace_text(field, value);
    if (size == 2 * (size_t)UID_TEXT_SIZE && uid_parse((slice_t){value, UID_TEXT_SIZE}, &halves[0]) &&
        uid_parse(slice_of(value + UID_TEXT_SIZE), &halves[1]))
        return replace_text(field, zmq_z85_encode(z85, (const uint8_t *)halves, sizeof halves));
    return error_set(ZJMS_ECONFIG, "write the 64 lowercase hexadecimal digits that \"zjms-admin user add\" gave");
}

static zjms_err_t parse_password(const char *value, const char *file __attribute__((unused)), void *field)
{
    return *value ? replace_text(field, value) : error_set(ZJMS_ECONFIG, "the password is missing");
}

static zjms_err_t parse_count_limit(const char *value, const char *file __attribute__((unused)), void *field)
{
    uint64_t count = 0;
    zjms_err_t err = quantity_parse_count(value, INT32_MAX, &count);
    *(uint32_t *)field = (uint32_t)count;
    return err == ZJMS_OK && count == 0 ? error_set(ZJMS_ECONFIG, "the least is 1") : err;
}

static bool read_port(const char *text, uint16_t *port)
{
    uint64_t number;
    bool is_port = quantity_parse_count(text, UINT16_MAX, &number) == ZJMS_OK && number > 0;
    *port = (uint16_t)number;
    return is_port;
}

/* Other brokers take a login in the address, which errors and listings would then show. */
static zjms_err_t check_no_login(const char *value)
{
    if (strchr(value, '@') || strcasestr(value, "password="))
        return error_set(ZJMS_ECONFIG, "an address holds no user or password: write tcp://ADDRESS:PORT, and give a "
                                       "client's login in the settings user and password");
    return ZJMS_OK;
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
    zjms_err_t err = check_no_login(value);
    if (err == ZJMS_OK)
        err = check_address(value);
    return err != ZJMS_OK ? err : replace_text(field, value);
}

/* The list and its texts are one allocation. */
static zjms_err_t parse_addresses(const char *value, const char *file __attribute__((unused)), void *field)
{
    if (is_none(value))
        value = "";
    zjms_err_t err = check_no_login(value);
    if (err != ZJMS_OK)
        return err;
    size_t size = strlen(value) + 1, slots = size / 2 + 1;
    char **list = calloc(1, slots * sizeof *list + size);
    if (!list)
        return error_no_memory();
    free(*(char ***)field);
    *(char ***)field = list;
    char *rest = memcpy(list + slots, value, size);
    for (char *address; (address = strtok_r(rest, LIST_SEPARATORS, &rest));) {
        err = check_address(address);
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
    if (err == ZJMS_OK && *(uint64_t *)field > SETTINGS_LARGEST_MESSAGE)
        return error_set(ZJMS_ECONFIG, "\"%.60s\" is too large: the most is 896MiB", value);
    return err;
}

static zjms_err_t parse_limit(const char *value, const char *file __attribute__((unused)), void *field)
{
    *(uint64_t *)field = 0;
    if (FIND_WORD(value, "none") == 0)
        return ZJMS_OK;
    zjms_err_t err = quantity_parse_size(value, field);
    if (err == ZJMS_OK && *(uint64_t *)field == 0)
        return error_set(ZJMS_ECONFIG, "this cannot be 0; write none for no limit");
    return err;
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

static zjms_err_t parse_age(const char *value, const char *file, void *field)
{
    zjms_err_t err = parse_duration(FIND_WORD(value, "none") == 0 ? "forever" : value, file, field);
    /* Other brokers take 0 for no limit, and here it would discard every message. */
    if (err == ZJMS_OK && *(int64_t *)field == 0)
        return error_set(ZJMS_ECONFIG, "this cannot be 0; write forever for no limit");
    return err;
}

static zjms_err_t parse_backoff(const char *value, const char *file __attribute__((unused)), void *field)
{
    uint64_t thousandths;
    if (quantity_parse_thousandths(value, &thousandths) != ZJMS_OK || thousandths < BACKOFF_NONE ||
        thousandths > 1000ULL * BACKOFF_NONE)
        return error_set(ZJMS_ECONFIG, "\"%.60s\" is not a multiplier from 1 to 1000, such as 2 or 1.5", value);
    *(uint32_t *)field = (uint32_t)thousandths;
    return ZJMS_OK;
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

static zjms_err_t parse_choice(const char *const *words, const char *value, int *field)
{
    int index = find_word(value, words);
    if (index >= 0) {
        *field = index;
        return ZJMS_OK;
    }
    if (!words[2])
        return error_set(ZJMS_ECONFIG, "\"%.60s\" is neither %s nor %s", value, words[0], words[1]);
    buffer_t list = {0};
    for (size_t i = 0; words[i]; i++)
        buffer_printf(&list, "%s%s", i == 0 ? "" : words[i + 1] ? ", " : " and ", words[i]);
    zjms_err_t err = error_set(ZJMS_ECONFIG, "\"%.60s\" is not one of %s", value, buffer_slice(&list).data);
    buffer_free(&list);
    return err;
}

static bool is_identifier(const char *text)
{
    for (const char *at = text; *at; at++) {
        bool is_letter = (*at & 0x80) || ((*at | 0x20) >= 'a' && (*at | 0x20) <= 'z') || *at == '_' || *at == '$';
        if (!is_letter && (at == text || *at < '0' || *at > '9'))
            return false;
    }
    return utf8_is_printable(slice_of(text));
}

static zjms_err_t parse_property(const char *value, const char *file __attribute__((unused)), void *field)
{
    if (is_none(value))
        value = "";
    if (strlen(value) >= LAST_VALUE_KEY_SIZE || !is_identifier(value))
        return error_set(ZJMS_ECONFIG,
                         "\"%.60s\" is not the name of a property: write one name of up to %d letters, digits and "
                         "underscores, with no quotes",
                         value, LAST_VALUE_KEY_SIZE - 1);
    if (slice_starts_with(slice_of(value), "JMS") && value[3] != 'X' && value[3] != '_')
        return error_set(ZJMS_ECONFIG, "write the name of a property, not a header such as %s", value);
    /* A key is read from the properties as they were sent, where anyone could put another user's name. */
    if (strcmp(value, "JMSXUserID") == 0)
        return error_set(ZJMS_ECONFIG, "JMSXUserID cannot be a key: write a property that the sender sets");
    memset(field, 0, LAST_VALUE_KEY_SIZE);
    memcpy(field, value, strlen(value) + 1);
    return ZJMS_OK;
}

static void print_property(const void *field, buffer_t *out)
{
    buffer_printf(out, "%s", *(const char *)field ? (const char *)field : "none");
}

static zjms_err_t parse_lease_timeout(const char *value, const char *file, void *field)
{
    zjms_err_t err = parse_duration(value, file, field);
    if (err == ZJMS_OK && (*(int64_t *)field < 200 || *(int64_t *)field > 3600000))
        return error_set(ZJMS_ECONFIG, "write a time from 200ms to 1h");
    return err;
}

static bool is_postgresql_uri(const char *value)
{
    return slice_starts_with(slice_of(value), "postgresql://") || slice_starts_with(slice_of(value), "postgres://");
}

/* Only libpq can check it fully, and clients do not load that. */
static zjms_err_t parse_store(const char *value, const char *file __attribute__((unused)), void *field)
{
    if (is_none(value) || FIND_WORD(value, "embedded") == 0)
        return replace_text(field, NULL);
    const char *after_word = value + strspn(value, "abcdefghijklmnopqrstuvwxyz_");
    if (!is_postgresql_uri(value) && after_word[strspn(after_word, " \t")] != '=')
        return error_set(ZJMS_ECONFIG,
                         "write embedded, postgresql://USER@HOST:PORT/DATABASE, or libpq's OPTION=VALUE pairs");
    return replace_text(field, value);
}

static void print_store(const void *field, buffer_t *out)
{
    const char *text = *(char *const *)field;
    buffer_printf(out, "%s", text ? text : "embedded");
}

/* Where a mistyped password ends cannot be known, so a string that may have one is hidden whole. */
static void print_store_redacted(const void *field, buffer_t *out)
{
    const char *text = *(char *const *)field, *at = strrchr(text, '@');
    const char *colon = strchr(text + (is_postgresql_uri(text) ? strlen("postgresql:/") : 0), ':');
    bool may_have_password = strcasestr(text, "pw") || strcasestr(text, "passw") || strstr(text, "%7") ||
                             strstr(text, "%6") || (at && colon && colon < at);
    buffer_printf(out, "%s", may_have_password ? "postgresql (hidden, as it may hold a password)" : text);
}

static void print_text(const void *field, buffer_t *out)
{
    const char *text = *(char *const *)field;
    buffer_printf(out, "%s", text ? text : "none");
}

static void print_addresses(const void *field, buffer_t *out)
{
    char *const *list = *(char **const *)field;
    buffer_printf(out, "%s", list && list[0] ? list[0] : "none");
    while (list && list[0] && *++list)
        buffer_printf(out, ", %s", *list);
}

static void print_ports(const void *field, buffer_t *out)
{
    const port_range_t *range = field;
    if (range->first == 0)
        buffer_printf(out, "any");
    else
        buffer_printf(out, "%u-%u", range->first, range->last);
}

static void print_size(const void *field, buffer_t *out)
{
    if (*(const uint64_t *)field == 0)
        buffer_printf(out, "none");
    else
        quantity_print_size(*(const uint64_t *)field, out);
}

static void print_duration(const void *field, buffer_t *out)
{
    quantity_print_duration(*(const int64_t *)field, out);
}

static void print_count(const void *field, buffer_t *out)
{
    if (*(const uint32_t *)field == 0)
        buffer_printf(out, "none");
    else
        buffer_printf(out, "%" PRIu32, *(const uint32_t *)field);
}

static void print_backoff(const void *field, buffer_t *out)
{
    uint32_t rest = *(const uint32_t *)field % BACKOFF_NONE;
    buffer_printf(out, "%" PRIu32 "%s", *(const uint32_t *)field / BACKOFF_NONE, rest > 0 ? "." : "");
    for (; rest > 0; rest = rest * 10 % BACKOFF_NONE)
        buffer_printf(out, "%" PRIu32, rest * 10 / BACKOFF_NONE);
}

static void print_switch(const void *field, buffer_t *out)
{
    buffer_printf(out, "%s", *(const bool *)field ? "true" : "false");
}

const setting_type_t setting_label = {.parse = parse_label, .print = print_text, .is_allocated = true};
const setting_type_t setting_path = {.parse = parse_path, .print = print_text, .is_allocated = true};
const setting_type_t setting_optional_path = {.parse = parse_optional_path, .print = print_text, .is_allocated = true};
const setting_type_t setting_interface = {.parse = parse_interface, .print = print_text, .is_allocated = true};
const setting_type_t setting_address = {.parse = parse_address, .print = print_text, .is_allocated = true};
const setting_type_t setting_addresses = {.parse = parse_addresses, .print = print_addresses, .is_allocated = true};
const setting_type_t setting_public_key = {.parse = parse_public_key, .print = print_text, .is_allocated = true};
const setting_type_t setting_password = {.parse = parse_password, .print = print_text, .is_allocated = true};
const setting_type_t setting_count_limit = {.parse = parse_count_limit, .print = print_count};
const setting_type_t setting_property = {.parse = parse_property, .print = print_property};
const setting_type_t setting_ports = {.parse = parse_ports, .print = print_ports};
const setting_type_t setting_memory = {.parse = parse_memory, .print = print_size};
const setting_type_t setting_message_size = {.parse = parse_message_size, .print = print_size};
const setting_type_t setting_limit = {.parse = parse_limit, .print = print_size};
const setting_type_t setting_duration = {.parse = parse_duration, .print = print_duration};
const setting_type_t setting_finite_duration = {.parse = parse_finite_duration, .print = print_duration};
const setting_type_t setting_redelivery_delay = {.parse = parse_redelivery_delay, .print = print_duration};
const setting_type_t setting_store = {
    .parse = parse_store, .print = print_store, .print_redacted = print_store_redacted, .is_allocated = true};
const setting_type_t setting_lease_timeout = {.parse = parse_lease_timeout, .print = print_duration};
const setting_type_t setting_age = {.parse = parse_age, .print = print_duration};
const setting_type_t setting_backoff = {.parse = parse_backoff, .print = print_backoff};
const setting_type_t setting_deliveries = {.parse = parse_deliveries, .print = print_count};
const setting_type_t setting_switch = {.parse = parse_switch, .print = print_switch};

zjms_err_t setting_type_parse(const setting_type_t *self, const char *value, const char *file, void *field)
{
    return self->words ? parse_choice(self->words, value, field) : self->parse(value, file, field);
}

void setting_type_print(const setting_type_t *self, const void *field, buffer_t *out)
{
    if (self->words)
        buffer_printf(out, "%s", self->words[*(const int *)field]);
    else
        self->print(field, out);
}
