/* The model-written cases in selectors/. */
#include <jansson.h>

#include "unit/sample.h"

static zjms_value_t value_of(json_t *json)
{
    if (json_is_object(json)) {
        const char *type = json_object_iter_key(json_object_iter(json));
        double number = json_number_value(json_object_get(json, type));
        return strcmp(type, "byte") == 0    ? zjms_byte((int8_t)number)
               : strcmp(type, "short") == 0 ? zjms_short((int16_t)number)
               : strcmp(type, "int") == 0   ? zjms_int((int32_t)number)
                                            : zjms_float((float)number);
    }
    return json_is_boolean(json)   ? zjms_bool(json_is_true(json))
           : json_is_integer(json) ? zjms_long(json_integer_value(json))
           : json_is_real(json)    ? zjms_double(json_real_value(json))
                                   : zjms_string_n(json_string_value(json), json_string_length(json));
}

static zjms_message_t *message_of(json_t *json)
{
    zjms_message_t *message;
    assert_ok(zjms_message_new(&message));
    OWN(message);
    bool persistent = json_is_true(json_object_get(json, "persistent"));
    assert_ok(zjms_message_set_delivery_mode(message, persistent ? ZJMS_PERSISTENT : ZJMS_NON_PERSISTENT));
    assert_ok(zjms_message_set_priority(message, (int)json_integer_value(json_object_get(json, "priority"))));
    assert_ok(zjms_message_set_type(message, json_string_value(json_object_get(json, "type"))));
    assert_ok(zjms_message_set_correlation_id(message, json_string_value(json_object_get(json, "correlation_id"))));
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(json, "properties"), name, value) {
        assert_ok(zjms_message_set_property(message, name, value_of(value)));
    }
    return OWN(sample_receive(message));
}

static const char *outcome_of(const char *text, json_t *message)
{
    selector_t *selector;
    if (selector_compile_strictly(slice_of(text), &selector) == ZJMS_ESELECTOR)
        return "invalid";
    selector_input_t input = sample_input(message_of(message));
    bool matches = selector_matches(selector, &input);
    selector_destroy(&selector);
    return matches ? "match" : "no-match";
}

static const struct {
    const char *path;
    int count;
} files[] = {{"tests/unit/selectors/cases.jsonl", 327}, {"tests/unit/selectors/spec-only.jsonl", 39}};

TEST_EACH(every_selector_case_has_its_expected_outcome, COUNT_OF(files))
{
    int count = 0;
    const char *wrong = "";
    char *rest = test_read_file(test_source_path(files[_i].path), NULL);
    for (char *line; (line = strtok_r(rest, "\n", &rest)); count++) {
        json_t *json = json_loads(line, 0, NULL);
        const char *text = json_string_value(json_object_get(json, "selector"));
        ck_assert_ptr_nonnull(text);
        const char *outcome = outcome_of(text, json_object_get(json, "message"));
        if (strcmp(outcome, json_string_value(json_object_get(json, "expect"))) != 0)
            wrong = test_format("%s\n%s gave %s", wrong, text, outcome);
        json_decref(json);
    }
    ck_assert_msg(!*wrong, "%s", wrong);
    ck_assert_int_eq(count, files[_i].count);
}
