#include "common/typed.h"

#include <stdlib.h>
#include <strings.h>

#include "base/error.h"
#include "base/numbers.h"

zjms_type_t typed_type_named(slice_t name)
{
    for (zjms_type_t type = ZJMS_BOOL; type <= ZJMS_BYTES; type++)
        if (slice_is(name, zjms_type_name(type)))
            return type;
    return ZJMS_ANY;
}

static bool is_word(slice_t text, const char *word)
{
    return text.size == strlen(word) && strncasecmp(text.data, word, text.size) == 0;
}

zjms_err_t typed_parse(slice_t text, zjms_type_t type, zjms_value_t *value)
{
    if (type == ZJMS_BOOL && !is_word(text, "true") && !is_word(text, "false"))
        return error_set(ZJMS_EINVAL, "a bool is true or false, not '%.*s'", SLICE_ARGS(text));
    if (type != ZJMS_STRING)
        return zjms_value_convert(zjms_string_n(text.data, text.size), type, NULL, value);
    *value = zjms_string_n(text.data, text.size);
    return ZJMS_OK;
}

#define BY_OPTION(option, key, command) "use " option ", the JSON key \"" key "\" or the shell's " command
#define BY_TYPE BY_OPTION("--type", "type", "setJMSType")
#define BY_CORRELATION_ID BY_OPTION("--correlation-id", "correlation_id", "setJMSCorrelationID")
#define BY_REPLY_TO BY_OPTION("--reply-to", "reply_to", "setJMSReplyTo")
#define BY_PRIORITY BY_OPTION("--priority", "priority", "setPriority")
#define BY_MODE BY_OPTION("--non-persistent", "persistent", "setDeliveryMode")
#define BY_TTL BY_OPTION("--ttl", "ttl", "setTimeToLive")
#define BY_DELAY BY_OPTION("--delay", "delay", "setDeliveryDelay")
#define HEADER "is a header, not a property; "
#define FOREIGN "instructs another broker, and would do nothing here; "

static const struct {
    const char *name;
    const char *cause;
} misleading_names[] = {
    {"JMSType", HEADER BY_TYPE},
    {"JMSCorrelationID", HEADER BY_CORRELATION_ID},
    {"JMSReplyTo", HEADER BY_REPLY_TO},
    {"JMSPriority", HEADER BY_PRIORITY},
    {"JMSDeliveryMode", HEADER BY_MODE},
    {"JMSExpiration", HEADER BY_TTL},
    {"JMSDeliveryTime", HEADER BY_DELAY},
    {"JMSDestination", HEADER "zjms sets it when it sends the message"},
    {"JMSMessageID", HEADER "zjms sets it when it sends the message"},
    {"JMSTimestamp", HEADER "zjms sets it when it sends the message"},
    {"JMSRedelivered", HEADER "zjms sets it when it delivers the message"},
    {"JMSXDeliveryCount", "is set by each delivery, which would hide this value"},
    {"JMSXUserID", "is set by the dispatcher for a sender that has logged in, so this value would never arrive"},
    {"AMQ_SCHEDULED_DELAY", FOREIGN BY_DELAY},
    {"_AMQ_SCHED_DELIVERY", FOREIGN BY_DELAY},
    {"AMQ_SCHEDULED_PERIOD", FOREIGN "send each repeat yourself"},
    {"AMQ_SCHEDULED_REPEAT", FOREIGN "send each repeat yourself"},
    {"AMQ_SCHEDULED_CRON", FOREIGN "send each repeat yourself"},
    {"_AMQ_GROUP_ID", FOREIGN "use JMSXGroupID"},
    {"_AMQ_DUPL_ID", FOREIGN "zjms removes only the duplicates that its own retries cause"},
    {"_AMQ_LVQ_NAME", FOREIGN "set last_value_key in zjms.conf to a property of your own"},
};

zjms_err_t typed_check_name(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(misleading_names); i++)
        if (strcasecmp(name, misleading_names[i].name) == 0)
            return error_set(ZJMS_EINVAL, "%s %s", misleading_names[i].name, misleading_names[i].cause);
    return ZJMS_OK;
}

static zjms_err_t check_group(const char *name, zjms_type_t type)
{
    if (strcasecmp(name, "JMSXGroupID") == 0 && (strcmp(name, "JMSXGroupID") != 0 || type != ZJMS_STRING))
        return error_set(ZJMS_EINVAL, "only a string called JMSXGroupID, in just those capitals, groups messages");
    return ZJMS_OK;
}

zjms_err_t typed_set_property(zjms_message_t *message, const char *assignment)
{
    const char *equals = strchr(assignment, '=');
    if (!equals)
        return error_set(ZJMS_EINVAL, "write a property as NAME=VALUE or NAME:TYPE=VALUE, as in qty:int=12");

    const char *name_end = assignment + strcspn(assignment, ":=");
    zjms_type_t type = ZJMS_STRING;
    if (name_end != equals) {
        slice_t type_name = {name_end + 1, (size_t)(equals - name_end - 1)};
        type = typed_type_named(type_name);
        if (type == ZJMS_ANY || type == ZJMS_CHAR || type == ZJMS_BYTES)
            return error_set(ZJMS_EINVAL,
                             "a property's type is string, bool, byte, short, int, long, float or double, not '%.*s'",
                             SLICE_ARGS(type_name));
    }

    char *name = strndup(assignment, (size_t)(name_end - assignment));
    if (!name)
        return error_no_memory();
    zjms_value_t value;
    zjms_err_t err = typed_check_name(name);
    if (err == ZJMS_OK)
        err = check_group(name, type);
    if (err == ZJMS_OK)
        err = typed_parse(slice_of(equals + 1), type, &value);
    if (err == ZJMS_OK)
        err = zjms_message_set_property(message, name, value);
    free(name);
    return err;
}
