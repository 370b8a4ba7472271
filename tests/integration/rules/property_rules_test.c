/* Properties, and what a receiver may change. */
#include "integration/rules/arrival.h"

/* PROP-1 */
TEST_EACH(properties_arrive_with_their_types_and_values, BOTH_DOMAINS)
{
    const zjms_value_t values[] = {zjms_bool(true),  zjms_byte(INT8_MIN),  zjms_short(INT16_MIN), zjms_int(1),
                                   zjms_long(1),     zjms_long(INT64_MAX), zjms_float(0.1F),      zjms_double(1),
                                   zjms_double(NAN), zjms_string("größe"), zjms_string("")};
    zjms_message_t *sent = message_of_kind(ZJMS_BODY_NONE);
    for (size_t i = 0; i < COUNT_OF(values); i++)
        assert_ok(zjms_message_set_property(sent, test_format("p%zu", i), values[i]));
    assert_err(zjms_message_set_property(sent, "other", zjms_char('a')), ZJMS_EFORMAT);
    assert_err(zjms_message_set_property(sent, "other", zjms_bytes("a", 1)), ZJMS_EFORMAT);

    zjms_message_t *got = arrived(open_trip(_i), sent);

    for (size_t i = 0; i < COUNT_OF(values); i++)
        assert_value(property_of(got, test_format("p%zu", i)), values[i]);
    ck_assert(!zjms_message_has_property(got, "other"));
}

/* PROP-2 */
TEST(a_property_is_named_by_an_identifier)
{
    static const char *const good[] = {"a", "_1", "$", "größe", "名前", "€1", "android", "nulls", "true", "In"};
    static const char *const bad[] = {NULL,    "",    "1a",  "a b", "a-b",     "a.b",  "a😀", "\xff", "NULL",  "TRUE",
                                      "FALSE", "NOT", "AND", "OR",  "BETWEEN", "LIKE", "IN", "IS",   "ESCAPE"};
    zjms_message_t *message = message_of_kind(ZJMS_BODY_NONE);
    for (size_t i = 0; i < COUNT_OF(good); i++)
        assert_ok(zjms_message_set_property(message, good[i], zjms_int(1)));
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_err(zjms_message_set_property(message, bad[i], zjms_int(1)), ZJMS_EINVAL);
    ck_assert_uint_eq(zjms_message_property_count(message), COUNT_OF(good));
}

static const char *names_of(zjms_message_t *message)
{
    const char *names = "";
    const char *name;
    size_t count = 0;
    zjms_value_t value;
    while (zjms_message_get_property_at(message, count, &name, &value) != ZJMS_EEOF)
        names = test_format("%s%s%s", names, count++ ? " " : "", name);
    ck_assert_int_eq(value.type, ZJMS_NULL);
    ck_assert_uint_eq(zjms_message_property_count(message), count);
    return names;
}

static const char *with_provider_names(const char *names)
{
    return test_format("%s%s JMSXDeliveryCount", names, hosts_use_network() ? " JMSXUserID" : "");
}

/* PROP-3 */
TEST_EACH(enumeration_lists_each_property_once_and_no_header, BOTH_DOMAINS)
{
    zjms_message_t *sent = message_of_kind(ZJMS_BODY_NONE);
    assert_ok(zjms_message_set_type(sent, "order"));
    assert_ok(zjms_message_set_correlation_id(sent, "7"));
    assert_ok(zjms_message_set_property(sent, "a", zjms_int(1)));
    assert_ok(zjms_message_set_property(sent, "b", zjms_null()));
    assert_ok(zjms_message_set_property(sent, "a", zjms_string("again")));

    ck_assert_str_eq(names_of(arrived(open_trip(_i), sent)), with_provider_names("a b"));
    ck_assert_str_eq(names_of(sent), "a b");
}

/* PROP-4 */
TEST_EACH(clearing_properties_makes_them_writable_and_leaves_the_body, BOTH_DOMAINS)
{
    trip_t trip = open_trip(_i);
    zjms_message_t *sent = text_message("body");
    assert_ok(zjms_message_set_property(sent, "old", zjms_int(1)));
    zjms_message_t *got = arrived(trip, sent);

    assert_ok(zjms_message_clear_properties(got));

    ck_assert_str_eq(names_of(got), "");
    assert_ok(zjms_message_set_property(got, "new", zjms_int(2)));
    assert_err(zjms_message_set_text(got, "other"), ZJMS_ENOTWRITEABLE);
    zjms_message_t *again = arrived(trip, got);
    ck_assert_str_eq(names_of(again), with_provider_names("new"));
    ck_assert_str_eq(text_of(again), "body");
}

/* PROP-5 */
TEST_EACH(the_group_properties_are_carried, BOTH_DOMAINS)
{
    zjms_message_t *sent = message_of_kind(ZJMS_BODY_NONE);
    assert_ok(zjms_message_set_property(sent, "JMSXGroupID", zjms_string("g")));
    assert_ok(zjms_message_set_property(sent, "JMSXGroupSeq", zjms_int(3)));

    zjms_message_t *got = arrived(open_trip(_i), sent);

    assert_value(property_of(got, "JMSXGroupID"), zjms_string("g"));
    assert_value(property_of(got, "JMSXGroupSeq"), zjms_int(3));
}

/* MSG-7 */
TEST_EACH(a_received_message_has_writable_headers_and_nothing_else, BOTH_DOMAINS)
{
    trip_t trip = open_trip(_i);
    assert_err(zjms_message_set_object(arrived(trip, message_of_kind(ZJMS_BODY_OBJECT)), "x", 1), ZJMS_ENOTWRITEABLE);
    assert_err(zjms_message_write(arrived(trip, message_of_kind(ZJMS_BODY_BYTES)), zjms_int(1)), ZJMS_ENOTWRITEABLE);
    assert_err(zjms_message_write(arrived(trip, message_of_kind(ZJMS_BODY_STREAM)), zjms_int(1)), ZJMS_ENOTWRITEABLE);
    assert_err(zjms_message_set_entry(arrived(trip, message_of_kind(ZJMS_BODY_MAP)), "a", zjms_int(1)),
               ZJMS_ENOTWRITEABLE);
    zjms_message_t *got = arrived(trip, text_message("a"));
    assert_err(zjms_message_set_text(got, "b"), ZJMS_ENOTWRITEABLE);
    assert_err(zjms_message_set_property(got, "a", zjms_int(1)), ZJMS_ENOTWRITEABLE);

    const char *text;
    assert_ok(zjms_message_set_id(got, "ID:mine"));
    assert_ok(zjms_message_get_id(got, &text));
    ck_assert_str_eq(text, "ID:mine");
    assert_ok(zjms_message_set_type(got, "type"));
    assert_ok(zjms_message_get_type(got, &text));
    ck_assert_str_eq(text, "type");
    assert_ok(zjms_message_set_correlation_id(got, "7"));
    assert_ok(zjms_message_get_correlation_id(got, &text));
    ck_assert_str_eq(text, "7");

    const zjms_destination_t *destination;
    assert_ok(zjms_message_set_destination(got, topic_named("to")));
    assert_ok(zjms_message_get_destination(got, &destination));
    ck_assert_str_eq(zjms_destination_text(destination), "topic:to");
    assert_ok(zjms_message_set_reply_to(got, topic_named("back")));
    assert_ok(zjms_message_get_reply_to(got, &destination));
    ck_assert_str_eq(zjms_destination_text(destination), "topic:back");

    int64_t times_ms[3];
    assert_ok(zjms_message_set_timestamp(got, 1));
    assert_ok(zjms_message_set_expiration(got, 2));
    assert_ok(zjms_message_set_delivery_time(got, 3));
    assert_ok(zjms_message_get_timestamp(got, &times_ms[0]));
    assert_ok(zjms_message_get_expiration(got, &times_ms[1]));
    assert_ok(zjms_message_get_delivery_time(got, &times_ms[2]));
    ck_assert(times_ms[0] == 1 && times_ms[1] == 2 && times_ms[2] == 3);

    int priority;
    bool redelivered;
    zjms_delivery_mode_t mode;
    assert_ok(zjms_message_set_priority(got, 9));
    assert_ok(zjms_message_set_redelivered(got, true));
    assert_ok(zjms_message_set_delivery_mode(got, ZJMS_NON_PERSISTENT));
    assert_ok(zjms_message_get_priority(got, &priority));
    assert_ok(zjms_message_get_redelivered(got, &redelivered));
    assert_ok(zjms_message_get_delivery_mode(got, &mode));
    ck_assert(priority == 9 && redelivered && mode == ZJMS_NON_PERSISTENT);
}

/* MSG-8 */
TEST_EACH(setters_copy_and_a_null_reads_back_as_null, BOTH_DOMAINS)
{
    char input[] = "abc";
    zjms_message_t *sent = message_of_kind(ZJMS_BODY_MAP);
    assert_ok(zjms_message_set_property(sent, input, zjms_string(input)));
    assert_ok(zjms_message_set_entry(sent, input, zjms_bytes(input, 3)));
    assert_ok(zjms_message_set_correlation_id_bytes(sent, input, 3));
    assert_ok(zjms_message_set_entry(sent, "no string", zjms_string(NULL)));
    assert_ok(zjms_message_set_entry(sent, "no bytes", zjms_bytes(NULL, 0)));
    memset(input, 'x', 3);
    /* What getters lend is const, which is C's way of saying that it cannot alter the message. */
    ck_assert(_Generic(entry_of(sent, "abc").data, const void * : true, default : false));

    zjms_message_t *got = arrived(open_trip(_i), sent);

    const void *id;
    size_t size;
    assert_ok(zjms_message_get_correlation_id_bytes(got, &id, &size));
    assert_value(zjms_bytes(id, size), zjms_bytes("abc", 3));
    assert_value(property_of(got, "abc"), zjms_string("abc"));
    assert_value(entry_of(got, "abc"), zjms_bytes("abc", 3));
    assert_value(entry_of(got, "no string"), zjms_null());
    assert_value(entry_of(got, "no bytes"), zjms_null());
}
