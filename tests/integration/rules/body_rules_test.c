/* The six kinds of body. */
#include "integration/rules/arrival.h"

static const zjms_body_kind_t sequential_kinds[] = {ZJMS_BODY_BYTES, ZJMS_BODY_STREAM};

/* Put the word in a body of any kind. */
static zjms_message_t *fill(zjms_message_t *message, const char *word)
{
    zjms_body_kind_t kind = zjms_message_kind(message);
    if (kind != ZJMS_BODY_NONE)
        assert_ok(kind == ZJMS_BODY_TEXT     ? zjms_message_set_text(message, word)
                  : kind == ZJMS_BODY_OBJECT ? zjms_message_set_object(message, word, strlen(word))
                  : kind == ZJMS_BODY_MAP    ? zjms_message_set_entry(message, word, zjms_int(1))
                                             : zjms_message_write(message, zjms_bytes(word, strlen(word))));
    return message;
}

static void assert_holds_only(zjms_message_t *message, zjms_body_kind_t kind, const char *word)
{
    zjms_value_t bytes = zjms_bytes(word, strlen(word));
    ck_assert_int_eq(zjms_message_kind(message), kind);
    if (kind == ZJMS_BODY_NONE) {
        ck_assert(!zjms_message_has_body(message));
    } else if (kind == ZJMS_BODY_MAP) {
        assert_value(entry_of(message, word), zjms_int(1));
        ck_assert_uint_eq(zjms_message_entry_count(message), 1);
    } else if (kind == ZJMS_BODY_STREAM) {
        assert_value(next_of(message, ZJMS_ANY), bytes);
        assert_err(zjms_message_read(message, ZJMS_ANY, &bytes), ZJMS_EEOF);
    } else {
        assert_value(body_of(message, kind), kind == ZJMS_BODY_TEXT ? zjms_string(word) : bytes);
    }
}

static zjms_message_t *readable(zjms_body_kind_t kind, const zjms_value_t *values, size_t count)
{
    zjms_message_t *message = message_of_kind(kind);
    for (size_t i = 0; i < count; i++)
        assert_ok(zjms_message_write(message, values[i]));
    assert_ok(zjms_message_reset(message));
    return message;
}

#define READABLE(kind, ...) readable(kind, (zjms_value_t[]){__VA_ARGS__}, COUNT_OF(((zjms_value_t[]){__VA_ARGS__})))

/* What a read of up to `capacity` bytes gives, or "-1". */
static const char *piece_of(zjms_message_t *message, size_t capacity)
{
    char buffer[16] = "";
    int64_t count;
    assert_ok(zjms_message_read_bytes(message, buffer, capacity, &count));
    return count == -1 ? "-1" : test_format("%.*s", (int)count, buffer);
}

/* BODY-1 */
TEST_EACH(each_kind_arrives_as_that_kind_with_equal_content, BOTH_DOMAINS)
{
    static const int sizes[] = {1, 32, 256, 70000};
    trip_t trip = open_trip(_i);
    for (zjms_body_kind_t kind = ZJMS_BODY_NONE; kind <= ZJMS_BODY_OBJECT; kind++) {
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            const char *word = test_format("%0*d", sizes[i], 7);
            assert_holds_only(arrived(trip, fill(message_of_kind(kind), word)), kind, word);
        }
    }
}

/* BODY-2 */
TEST_EACH(clearing_a_body_leaves_it_as_new_and_keeps_the_properties, BOTH_DOMAINS)
{
    trip_t trip = open_trip(_i);
    for (zjms_body_kind_t kind = ZJMS_BODY_NONE; kind <= ZJMS_BODY_OBJECT; kind++) {
        zjms_message_t *sent = fill(message_of_kind(kind), "old");
        assert_ok(zjms_message_set_property(sent, "kept", zjms_int(1)));
        zjms_message_t *got = arrived(trip, sent);

        assert_ok(zjms_message_clear_body(got));

        ck_assert(!zjms_message_has_body(got));
        assert_err(zjms_message_set_property(got, "more", zjms_int(1)), ZJMS_ENOTWRITEABLE);
        zjms_message_t *again = arrived(trip, fill(got, "new"));
        assert_holds_only(again, kind, "new");
        assert_value(property_of(again, "kept"), zjms_int(1));
    }
}

/* BODY-3 */
TEST_EACH(a_text_is_any_unicode_and_null_differs_from_empty, BOTH_DOMAINS)
{
    static const char unicode[] = "a\0é€😀\U0010ffff";
    const zjms_value_t texts[] = {zjms_null(), zjms_string(""), zjms_string_n(unicode, sizeof unicode - 1)};
    trip_t trip = open_trip(_i);
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        zjms_message_t *sent;
        const char *text;
        size_t size;
        assert_ok(zjms_message_new_text_n(texts[i].data, texts[i].size, &sent));
        assert_ok(zjms_message_get_text(arrived(trip, OWN(sent)), &text, &size));
        assert_value(zjms_string_n(text, size), texts[i]);
        ck_assert(!text || text[size] == '\0');
    }
}

/* BODY-4 */
TEST_EACH(an_object_is_a_snapshot_taken_when_it_is_set, BOTH_DOMAINS)
{
    char object[] = "state";
    zjms_message_t *sent = message_of_kind(ZJMS_BODY_OBJECT);
    assert_ok(zjms_message_set_object(sent, object, 5));
    memset(object, 'x', 5);

    const void *data;
    size_t size;
    assert_ok(zjms_message_get_object(arrived(open_trip(_i), sent), &data, &size));
    assert_value(zjms_bytes(data, size), zjms_bytes("state", 5));
}

static void assert_write_only(zjms_message_t *message)
{
    char byte;
    assert_err(zjms_message_read(message, ZJMS_BYTE, &(zjms_value_t){0}), ZJMS_ENOTREADABLE);
    assert_err(zjms_message_read_bytes(message, &byte, 1, &(int64_t){0}), ZJMS_ENOTREADABLE);
    if (zjms_message_kind(message) == ZJMS_BODY_BYTES)
        assert_err(zjms_message_get_body_length(message, &(size_t){0}), ZJMS_ENOTREADABLE);
}

/* BODY-5 */
TEST_EACH(a_new_or_cleared_bytes_or_stream_body_is_write_only, COUNT_OF(sequential_kinds))
{
    zjms_message_t *message = fill(message_of_kind(sequential_kinds[_i]), "a");
    assert_write_only(message);
    assert_ok(zjms_message_reset(message));
    assert_ok(zjms_message_clear_body(message));
    assert_write_only(message);
}

/* BODY-6 */
TEST_EACH(reset_rewinds_and_makes_read_only_as_arrival_does, BOTH_DOMAINS)
{
    trip_t trip = open_trip(_i);
    for (size_t i = 0; i < COUNT_OF(sequential_kinds); i++) {
        zjms_message_t *message = READABLE(sequential_kinds[i], zjms_int(1), zjms_int(2));
        assert_err(zjms_message_write(message, zjms_int(3)), ZJMS_ENOTWRITEABLE);
        assert_value(next_of(message, ZJMS_INT), zjms_int(1));
        assert_ok(zjms_message_reset(message));
        assert_value(next_of(message, ZJMS_INT), zjms_int(1));

        zjms_message_t *got = arrived(trip, message);
        assert_value(next_of(got, ZJMS_INT), zjms_int(1));
        assert_value(next_of(got, ZJMS_INT), zjms_int(2));
    }
}

/* BODY-7 */
TEST_EACH(a_typed_read_past_the_end_gives_eof, COUNT_OF(sequential_kinds))
{
    zjms_value_t value;
    zjms_message_t *message = READABLE(sequential_kinds[_i], zjms_short(9));
    if (sequential_kinds[_i] == ZJMS_BODY_BYTES) {
        assert_err(zjms_message_read(message, ZJMS_INT, &value), ZJMS_EEOF);
        assert_err(zjms_message_read(message, ZJMS_STRING, &value), ZJMS_EEOF);
    }
    assert_value(next_of(message, ZJMS_SHORT), zjms_short(9));
    for (zjms_type_t type = ZJMS_BOOL; type <= ZJMS_STRING; type++)
        assert_err(zjms_message_read(message, type, &value), ZJMS_EEOF);
}

/* BODY-8 */
TEST(a_read_that_fails_consumes_nothing)
{
    zjms_value_t value;
    zjms_message_t *stream = READABLE(ZJMS_BODY_STREAM, zjms_string("x"), zjms_long(5));
    assert_err(zjms_message_read(stream, ZJMS_INT, &value), ZJMS_ENUMBERFORMAT);
    assert_value(next_of(stream, ZJMS_STRING), zjms_string("x"));
    assert_err(zjms_message_read(stream, ZJMS_INT, &value), ZJMS_EFORMAT);
    assert_err(zjms_message_read_bytes(stream, &(char){0}, 1, &(int64_t){0}), ZJMS_EFORMAT);
    assert_value(next_of(stream, ZJMS_LONG), zjms_long(5));

    zjms_message_t *bytes = READABLE(ZJMS_BODY_BYTES, zjms_short(1), zjms_byte(-1));
    assert_err(zjms_message_read(bytes, ZJMS_STRING, &value), ZJMS_EFORMAT);
    assert_value(next_of(bytes, ZJMS_SHORT), zjms_short(1));
}

/* BODY-9 */
TEST(a_bytes_body_holds_untagged_big_endian_values)
{
    static const char wanted[] =
        "\x01\xfe\x01\x02\x20\xac\xff\xff\xff\xfd\0\0\0\0\0\0\x01\x02\x3f\xc0\0\0\xc0\x04\0\0\0\0\0\0"
        "\0\x0a\xc0\x80\xc3\xa9\xed\xa0\xbd\xed\xb8\x80";
    const zjms_value_t values[] = {zjms_bool(true),   zjms_byte(-2),     zjms_short(258),
                                   zjms_char(0x20ac), zjms_int(-3),      zjms_long(258),
                                   zjms_float(1.5F),  zjms_double(-2.5), zjms_string_n("\0é😀", 7)};
    zjms_message_t *message = readable(ZJMS_BODY_BYTES, values, COUNT_OF(values));
    assert_value(body_of(message, ZJMS_BODY_BYTES), zjms_bytes(wanted, sizeof wanted - 1));
    for (size_t i = 0; i < COUNT_OF(values); i++)
        assert_value(next_of(message, values[i].type), values[i]);

    message = message_of_kind(ZJMS_BODY_BYTES);
    assert_err(zjms_message_write(message, zjms_null()), ZJMS_ENULLVALUE);
    assert_err(zjms_message_write(message, zjms_string(test_format("%065536d", 0))), ZJMS_EFORMAT);
    ck_assert(!zjms_message_has_body(message));
}

/* BODY-10 */
TEST(a_bulk_read_gives_what_it_copied_and_then_minus_one)
{
    zjms_message_t *message = READABLE(ZJMS_BODY_BYTES, zjms_bytes("abcde", 5));
    size_t size;
    ck_assert_str_eq(piece_of(message, 3), "abc");
    assert_ok(zjms_message_get_body_length(message, &size));
    ck_assert_uint_eq(size, 5);
    ck_assert_str_eq(piece_of(message, 3), "de");
    ck_assert_str_eq(piece_of(message, 3), "-1");
    ck_assert_str_eq(piece_of(message, 3), "-1");
}

/* BODY-11 */
TEST(a_byte_array_in_a_stream_can_be_read_in_pieces)
{
    zjms_message_t *message = READABLE(ZJMS_BODY_STREAM, zjms_bytes("abcde", 5), zjms_bytes("fgh", 3), zjms_null(),
                                       zjms_bytes("", 0), zjms_bytes("ijk", 3), zjms_int(1));
    zjms_value_t value;
    ck_assert_str_eq(piece_of(message, 3), "abc");
    assert_err(zjms_message_read(message, ZJMS_ANY, &value), ZJMS_EFORMAT);
    ck_assert_str_eq(piece_of(message, 3), "de");
    ck_assert_str_eq(piece_of(message, 3), "fgh");
    ck_assert_str_eq(piece_of(message, 3), "-1");
    ck_assert_str_eq(piece_of(message, 3), "-1");
    ck_assert_str_eq(piece_of(message, 3), "");
    ck_assert_str_eq(piece_of(message, 3), "ijk");
    assert_value(next_of(message, ZJMS_INT), zjms_int(1));
    assert_err(zjms_message_read_bytes(message, &(char){0}, 1, &(int64_t){0}), ZJMS_EEOF);
}

/* BODY-12 */
TEST_EACH(map_entries_can_be_fetched_tested_for_and_enumerated, BOTH_DOMAINS)
{
    zjms_message_t *sent = message_of_kind(ZJMS_BODY_MAP);
    assert_ok(zjms_message_set_entry(sent, "any name", zjms_int(1)));
    assert_ok(zjms_message_set_entry(sent, "null", zjms_null()));
    assert_ok(zjms_message_set_entry(sent, "any name", zjms_string("replaced")));
    assert_err(zjms_message_set_entry(sent, NULL, zjms_int(1)), ZJMS_EINVAL);
    assert_err(zjms_message_set_entry(sent, "", zjms_int(1)), ZJMS_EINVAL);

    zjms_message_t *got = arrived(open_trip(_i), sent);

    const char *name;
    zjms_value_t value;
    assert_value(entry_of(got, "any name"), zjms_string("replaced"));
    ck_assert(zjms_message_has_entry(got, "null") && !zjms_message_has_entry(got, "any"));
    assert_ok(zjms_message_get_entry_at(got, 0, &name, &value));
    ck_assert_str_eq(name, "any name");
    assert_value(value, zjms_string("replaced"));
    assert_ok(zjms_message_get_entry_at(got, 1, &name, NULL));
    ck_assert_str_eq(name, "null");
    assert_err(zjms_message_get_entry_at(got, 2, &name, &value), ZJMS_EEOF);
    assert_value(value, zjms_null());
}

/* BODY-13 */
TEST(fetching_the_whole_body_agrees_with_asking_first)
{
    for (zjms_body_kind_t kind = ZJMS_BODY_NONE; kind <= ZJMS_BODY_OBJECT; kind++) {
        zjms_message_t *empty = message_of_kind(kind);
        zjms_message_t *full = fill(message_of_kind(kind), "a");
        for (zjms_body_kind_t asked = ZJMS_BODY_TEXT; asked <= ZJMS_BODY_OBJECT; asked++) {
            zjms_value_t value;
            bool can = kind != ZJMS_BODY_STREAM;
            ck_assert(zjms_message_is_body_assignable_to(empty, asked) == can);
            assert_err(zjms_message_get_body(empty, asked, &value), can ? ZJMS_OK : ZJMS_EFORMAT);
            assert_value(value, zjms_null());

            can = can && (asked == kind || kind == ZJMS_BODY_NONE);
            ck_assert(zjms_message_is_body_assignable_to(full, asked) == can);
            assert_err(zjms_message_get_body(full, asked, &value), can ? ZJMS_OK : ZJMS_EFORMAT);
            ck_assert((value.type != ZJMS_NULL) == (can && asked == kind));
        }
    }
}

/* BODY-13 */
TEST(fetching_a_whole_bytes_body_resets_it)
{
    zjms_message_t *message = message_of_kind(ZJMS_BODY_BYTES);
    assert_ok(zjms_message_write(message, zjms_byte(1)));
    assert_ok(zjms_message_write(message, zjms_byte(2)));
    for (int round = 0; round < 2; round++) {
        ck_assert_uint_eq(body_of(message, ZJMS_BODY_BYTES).size, 2);
        assert_value(next_of(message, ZJMS_BYTE), zjms_byte(1));
        assert_err(zjms_message_write(message, zjms_byte(3)), ZJMS_ENOTWRITEABLE);
    }
}
