/* The conversion table. Each check reads the value as a property, a map entry and a stream field. */
#include <float.h>

#include "integration/rules/arrival.h"

typedef enum { AS_PROPERTY, AS_ENTRY, AS_FIELD, PLACES } place_t;

static zjms_err_t store_and_read(place_t place, zjms_value_t stored, zjms_type_t type, zjms_value_t *got)
{
    zjms_message_t *message = message_of_kind(place == AS_ENTRY ? ZJMS_BODY_MAP : ZJMS_BODY_STREAM);
    if (place == AS_PROPERTY) {
        assert_ok(zjms_message_set_property(message, "v", stored));
        return zjms_message_get_property(message, "v", type, got);
    }
    if (place == AS_ENTRY) {
        assert_ok(zjms_message_set_entry(message, "v", stored));
        return zjms_message_get_entry(message, "v", type, got);
    }
    assert_ok(zjms_message_write(message, stored));
    assert_ok(zjms_message_reset(message));
    return zjms_message_read(message, type, got);
}

static void check(zjms_value_t stored, zjms_type_t type, zjms_err_t wanted_err, zjms_value_t wanted)
{
    bool body_only = stored.type == ZJMS_CHAR || stored.type == ZJMS_BYTES;
    for (place_t place = body_only ? AS_ENTRY : AS_PROPERTY; place < PLACES; place++) {
        zjms_value_t got;
        zjms_err_t err = store_and_read(place, stored, type, &got);
        ck_assert_msg(err == wanted_err && same_value(got, wanted), "%s as %s in place %d gave %s (%s)",
                      show_value(stored), zjms_type_name(type), place, show_value(got), zjms_strerror(err));
    }
}

static void reads_as(zjms_value_t stored, zjms_value_t wanted)
{
    check(stored, wanted.type, ZJMS_OK, wanted);
}

static void fails_as(zjms_value_t stored, zjms_type_t type, zjms_err_t err)
{
    check(stored, type, err, zjms_null());
}

/* CONV-1 */
TEST(a_number_reads_as_its_own_or_a_wider_type)
{
    const zjms_value_t integers[] = {zjms_byte(-128), zjms_short(-128), zjms_int(-128), zjms_long(-128)};
    for (size_t from = 0; from < COUNT_OF(integers); from++)
        for (size_t to = from; to < COUNT_OF(integers); to++)
            reads_as(integers[from], integers[to]);
    reads_as(zjms_float(0.1F), zjms_float(0.1F));
    reads_as(zjms_float(0.1F), zjms_double(0.1F));
    reads_as(zjms_double(0.1), zjms_double(0.1));
    reads_as(zjms_bool(true), zjms_bool(true));
}

/* CONV-2 */
TEST(all_but_a_byte_array_reads_as_the_string_that_java_would_give)
{
    const struct {
        zjms_value_t value;
        const char *text;
    } cases[] = {{zjms_bool(true), "true"},
                 {zjms_bool(false), "false"},
                 {zjms_byte(-1), "-1"},
                 {zjms_short(300), "300"},
                 {zjms_int(70000), "70000"},
                 {zjms_long(INT64_MIN), "-9223372036854775808"},
                 {zjms_string("é"), "é"},
                 {zjms_float(1), "1.0"},
                 {zjms_float(0.1F), "0.1"},
                 {zjms_float(FLT_MAX), "3.4028235E38"},
                 {zjms_float(FLT_TRUE_MIN), "1.4E-45"},
                 {zjms_double(0.1F), "0.10000000149011612"},
                 {zjms_double(100), "100.0"},
                 {zjms_double(9999999), "9999999.0"},
                 {zjms_double(1e7), "1.0E7"},
                 {zjms_double(0.001), "0.001"},
                 {zjms_double(-0.00012), "-1.2E-4"},
                 {zjms_double(-0.0), "-0.0"},
                 {zjms_double(NAN), "NaN"},
                 {zjms_double(-INFINITY), "-Infinity"},
                 {zjms_double(-DBL_MIN), "-2.2250738585072014E-308"},
                 {zjms_double(DBL_TRUE_MIN), "4.9E-324"},
                 {zjms_double(0x1p-44), "5.684341886080802E-14"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        reads_as(cases[i].value, zjms_string(cases[i].text));
    fails_as(zjms_bytes("a", 1), ZJMS_STRING, ZJMS_EFORMAT);
}

/* CONV-3 */
TEST(a_string_reads_as_a_number_if_java_would_parse_it)
{
    reads_as(zjms_string("-128"), zjms_byte(-128));
    reads_as(zjms_string("+32767"), zjms_short(32767));
    reads_as(zjms_string("010"), zjms_int(10));
    reads_as(zjms_string("٤٢"), zjms_int(42));
    reads_as(zjms_string("-9223372036854775808"), zjms_long(INT64_MIN));
    reads_as(zjms_string(" 1.5f\n"), zjms_double(1.5));
    reads_as(zjms_string(".1"), zjms_float(0.1F));
    reads_as(zjms_string("7."), zjms_double(7));
    reads_as(zjms_string("-0x1.8p1"), zjms_double(-3));
    reads_as(zjms_string("1e39"), zjms_float(INFINITY));
    reads_as(zjms_string("-Infinity"), zjms_double(-INFINITY));
    reads_as(zjms_string("NaN"), zjms_double(NAN));

    fails_as(zjms_string("128"), ZJMS_BYTE, ZJMS_ENUMBERFORMAT);
    fails_as(zjms_string("-32769"), ZJMS_SHORT, ZJMS_ENUMBERFORMAT);
    fails_as(zjms_string("2147483648"), ZJMS_INT, ZJMS_ENUMBERFORMAT);
    static const char *const no_longs[] = {"", "-", " 1", "1.0", "1L", "0x1", "9223372036854775808"};
    for (size_t i = 0; i < COUNT_OF(no_longs); i++)
        fails_as(zjms_string(no_longs[i]), ZJMS_LONG, ZJMS_ENUMBERFORMAT);
    static const char *const no_doubles[] = {"", ".", "1e", "1,5", "inf", "nan", "0x10", "1ff", "--1"};
    for (size_t i = 0; i < COUNT_OF(no_doubles); i++)
        fails_as(zjms_string(no_doubles[i]), ZJMS_DOUBLE, ZJMS_ENUMBERFORMAT);
}

/* CONV-4 */
TEST(a_string_always_reads_as_a_boolean)
{
    reads_as(zjms_string("true"), zjms_bool(true));
    reads_as(zjms_string("tRuE"), zjms_bool(true));
    static const char *const others[] = {"false", "", "1", "yes", " true", "truer"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        reads_as(zjms_string(others[i]), zjms_bool(false));
}

/* CONV-5 */
TEST(maps_and_streams_also_hold_chars_and_byte_arrays)
{
    reads_as(zjms_char(0xffff), zjms_char(0xffff));
    reads_as(zjms_char(0x20ac), zjms_string("€"));
    reads_as(zjms_char(0), zjms_string_n("", 1));
    reads_as(zjms_bytes("\0\xff", 2), zjms_bytes("\0\xff", 2));
    for (zjms_type_t type = ZJMS_BOOL; type < ZJMS_BYTES; type++)
        fails_as(zjms_bytes("1", 1), type, ZJMS_EFORMAT);
}

/* CONV-6 */
TEST(every_other_pairing_is_a_format_error)
{
    const struct {
        zjms_value_t value;
        const char *reads_as; /* bool, byte, short, char, int, long, float, double, string, bytes */
    } table[] = {{zjms_bool(true), "x.......x."}, {zjms_byte(1), ".xx.xx..x."},   {zjms_short(1), "..x.xx..x."},
                 {zjms_char('1'), "...x....x."},  {zjms_int(1), "....xx..x."},    {zjms_long(1), ".....x..x."},
                 {zjms_float(1), "......xxx."},   {zjms_double(1), ".......xx."}, {zjms_string("1"), "xxx.xxxxx."}};
    for (size_t i = 0; i < COUNT_OF(table); i++)
        for (zjms_type_t type = ZJMS_BOOL; type <= ZJMS_BYTES; type++)
            if (table[i].reads_as[type - ZJMS_BOOL] == '.')
                fails_as(table[i].value, type, ZJMS_EFORMAT);
}

/* CONV-7 */
TEST(a_null_or_absent_value_reads_as_it_does_in_java)
{
    static const zjms_err_t errors[ZJMS_BYTES + 1] = {
        [ZJMS_BYTE] = ZJMS_ENUMBERFORMAT, [ZJMS_SHORT] = ZJMS_ENUMBERFORMAT, [ZJMS_INT] = ZJMS_ENUMBERFORMAT,
        [ZJMS_LONG] = ZJMS_ENUMBERFORMAT, [ZJMS_FLOAT] = ZJMS_ENULLVALUE,    [ZJMS_DOUBLE] = ZJMS_ENULLVALUE,
        [ZJMS_CHAR] = ZJMS_ENULLVALUE};
    zjms_message_t *empty = message_of_kind(ZJMS_BODY_MAP);
    for (zjms_type_t type = ZJMS_BOOL; type <= ZJMS_BYTES; type++) {
        zjms_value_t wanted = type == ZJMS_BOOL ? zjms_bool(false) : zjms_null();
        zjms_value_t got;
        check(zjms_null(), type, errors[type], wanted);
        assert_err(zjms_message_get_property(empty, "absent", type, &got), errors[type]);
        assert_value(got, wanted);
        assert_err(zjms_message_get_entry(empty, "absent", type, &got), errors[type]);
        assert_value(got, wanted);
    }
}
