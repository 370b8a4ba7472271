#include "common/typed.h"

#include <stdlib.h>
#include <strings.h>

#include "base/error.h"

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
    zjms_err_t err = typed_parse(slice_of(equals + 1), type, &value);
    if (err == ZJMS_OK)
        err = zjms_message_set_property(message, name, value);
    free(name);
    return err;
}
