/* What a message does apart from the rules of JMS: lending, copying, stamping and limits. */
#include <locale.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "message/id.h"
#include "message/state.h"
#include "message/value.h"
#include "support/process.h"
#include "support/values.h"
#include "unit/sample.h"
#include "unit/seeded.h"

static zjms_message_t *new_text(const char *text)
{
    zjms_message_t *message;
    assert_ok(zjms_message_new_text(text, &message));
    return OWN(message);
}

static const char *id_of(zjms_message_t *message)
{
    const char *id;
    assert_ok(zjms_message_get_id(message, &id));
    return id;
}

static const char *destination_of(zjms_message_t *message)
{
    const zjms_destination_t *destination;
    assert_ok(zjms_message_get_destination(message, &destination));
    return zjms_destination_text(destination);
}

TEST(a_stamp_replaces_the_id_and_keeps_its_own_copy_of_the_destination)
{
    zjms_message_t *message = new_text("a");
    ck_assert_ptr_null(id_of(message));
    ck_assert_ptr_null(destination_of(message));
    assert_ok(zjms_message_set_id(message, "mine"));
    for (int size = 1; size <= 255; size++) {
        char *name = test_format("queue:%0*d", size, 0);
        envelope_t envelope = {.destination = slice_of(name), .sequence = (uint64_t)size};
        assert_ok(message_set_envelope(message, &envelope, NEVER, 0));
        name[0] = '!';
        ck_assert_str_eq(destination_of(message), test_format("queue:%0*d", size, 0));
        ck_assert_str_eq(id_of(message), test_format("ID:%032d-%d", 0, size));
    }
}

TEST(a_message_can_be_stamped_with_the_destination_that_it_lent)
{
    zjms_message_t *message = OWN(sample_receive(new_text("a")));
    const char *lent = destination_of(message);
    assert_ok(message_set_envelope(message, &(envelope_t){.destination = slice_of(lent)}, NEVER, 0));
    ck_assert_str_eq(lent, "queue:sample");
}

TEST(an_id_parses_only_as_it_is_written)
{
    const char *id = id_of(OWN(sample_receive(new_text("a"))));
    uid128_t origin;
    uint64_t sequence;
    ck_assert(message_id_parse(slice_of(id), &origin, &sequence));
    ck_assert_uint_eq(sequence, 107);
    ck_assert_uint_eq(origin.bytes[UID_SIZE - 1], 0xab);
    ck_assert(!message_id_parse(slice_of(test_format("%sx", id)), &origin, &sequence));
    ck_assert(!message_id_parse(slice_of(test_format("%s%020d", id, 0)), &origin, &sequence));
    ck_assert(!message_id_parse(slice_of("ID:1-1"), &origin, &sequence));
}

TEST(the_remaining_times_run_on_the_boot_clock)
{
    enum { HOUR_MS = 3600 * 1000 };
    zjms_message_t *message = new_text("a");
    int64_t left_ms;
    assert_ok(zjms_message_get_remaining_time_to_live(message, &left_ms));
    ck_assert_int_eq(left_ms, ZJMS_FOREVER);
    int64_t now_ms = clock_boot_ms();
    assert_ok(message_set_envelope(message, &(envelope_t){0}, now_ms - 1, now_ms + HOUR_MS));
    assert_ok(zjms_message_get_remaining_time_to_live(message, &left_ms));
    ck_assert_int_eq(left_ms, 1);
    assert_ok(zjms_message_get_remaining_delay(message, &left_ms));
    ck_assert(left_ms <= HOUR_MS && left_ms >= HOUR_MS - (clock_boot_ms() - now_ms));
}

TEST(a_copy_outlives_its_original_and_changes_alone)
{
    zjms_message_t *sent = new_text("body");
    assert_ok(zjms_message_set_type(sent, "type"));
    zjms_message_t *original = sample_receive(sent);
    zjms_message_t *copy;
    assert_ok(zjms_message_set_correlation_id(original, "first"));
    assert_ok(zjms_message_copy(original, &copy));
    assert_ok(zjms_message_set_correlation_id(original, "second"));
    zjms_message_destroy(&original);

    const char *text;
    assert_ok(zjms_message_get_correlation_id(OWN(copy), &text));
    ck_assert_str_eq(text, "first");
    assert_ok(zjms_message_get_type(copy, &text));
    ck_assert_str_eq(text, "type");
    assert_ok(zjms_message_get_text(copy, &text, NULL));
    ck_assert_str_eq(text, "body");
    ck_assert_str_eq(destination_of(copy), "queue:sample");
    assert_err(zjms_message_set_text(copy, "other"), ZJMS_ENOTWRITEABLE);
}

TEST(the_arrival_is_kept_whatever_the_consumer_changes)
{
    zjms_message_t *message = OWN(sample_receive(new_text("original")));
    assert_ok(zjms_message_clear_body(message));
    assert_ok(zjms_message_set_text(message, "changed"));
    assert_ok(zjms_message_set_priority(message, 9));
    zjms_message_t *again;
    assert_ok(message_new_received(message->arrival, &again));
    const char *text;
    int priority;
    assert_ok(zjms_message_get_text(OWN(again), &text, NULL));
    assert_ok(zjms_message_get_priority(again, &priority));
    ck_assert_str_eq(text, "original");
    ck_assert_int_eq(priority, 4);
}

static bool hook_is_freed;

static void free_hook(block_t *life)
{
    (void)life;
    hook_is_freed = true;
}

static zjms_err_t refuse(acknowledger_t *self)
{
    (void)self;
    return ZJMS_ECLOSED;
}

TEST(a_message_keeps_its_acknowledger_alive)
{
    acknowledger_t hook = {.acknowledge = refuse};
    block_init(&hook.life, free_hook);
    zjms_message_t *message = sample_receive_encoded_message((slice_t){"\x92\x00\xc0", 3}, &hook);
    block_release(&hook.life);
    ck_assert(!hook_is_freed);
    assert_err(zjms_message_acknowledge(message), ZJMS_ECLOSED);
    zjms_message_destroy(&message);
    ck_assert(hook_is_freed);
}

TEST(a_setter_may_be_given_what_the_message_lent)
{
    zjms_message_t *message = new_text("a text");
    const char *text;
    assert_ok(zjms_message_get_text(message, &text, NULL));
    assert_ok(zjms_message_set_text(message, text + 2));
    assert_ok(zjms_message_get_text(message, &text, NULL));
    ck_assert_str_eq(text, "text");

    zjms_value_t value = zjms_string("a value long enough to outgrow its room");
    for (int i = 0; i < 100; i++) {
        assert_ok(zjms_message_set_property(message, test_format("p%d", i), value));
        assert_ok(zjms_message_get_property(message, test_format("p%d", i), ZJMS_STRING, &value));
    }
    ck_assert_str_eq(value.data, "a value long enough to outgrow its room");

    assert_ok(zjms_message_new_bytes("ab", 2, &message));
    for (int i = 0; i <= 12; i++) {
        const void *data;
        size_t size;
        assert_ok(zjms_message_get_bytes(message, &data, &size));
        value = zjms_bytes(data, size);
        ck_assert_uint_eq(value.size, 2U << i);
        ck_assert_mem_eq((const char *)value.data + value.size - 2, "ab", 2);
        assert_ok(zjms_message_write(message, value));
    }
    zjms_message_destroy(&message);
}

TEST(numbers_read_as_strings_are_lent_side_by_side)
{
    zjms_message_t *message = new_text(NULL);
    assert_ok(zjms_message_set_property(message, "a", zjms_long(1)));
    assert_ok(zjms_message_set_property(message, "b", zjms_double(2)));
    zjms_value_t a;
    zjms_value_t b;
    zjms_value_t a_again;
    assert_ok(zjms_message_get_property(message, "a", ZJMS_STRING, &a));
    assert_ok(zjms_message_get_property(message, "b", ZJMS_STRING, &b));
    assert_ok(zjms_message_get_property(message, "a", ZJMS_STRING, &a_again));
    ck_assert_str_eq(a.data, "1");
    ck_assert_str_eq(b.data, "2.0");
    ck_assert_ptr_eq(a.data, a_again.data);
}

TEST(properties_stop_at_one_mib_and_a_refusal_changes_nothing)
{
    zjms_message_t *message = new_text(NULL);
    const char *half = test_format("%0*d", (int)MIB / 2, 0);
    assert_ok(zjms_message_set_property(message, "a", zjms_string(half)));
    assert_ok(zjms_message_set_property(message, "b", zjms_int(1)));
    assert_err(zjms_message_set_property(message, "b", zjms_string(half)), ZJMS_ETOOLARGE);
    assert_ok(zjms_message_set_property(message, "a", zjms_string(half)));
    zjms_value_t value;
    assert_ok(zjms_message_get_property(message, "b", ZJMS_ANY, &value));
    assert_value(value, zjms_int(1));
}

TEST(a_map_holds_more_entries_than_a_linear_search_could_fill)
{
    enum { COUNT = 70000 };
    zjms_message_t *message;
    assert_ok(zjms_message_new_map(&message));
    for (int i = 0; i < COUNT; i++) {
        char name[16];
        snprintf(name, sizeof name, "%d", i);
        zjms_message_set_entry(message, name, zjms_int(i));
    }
    message = OWN(sample_receive(OWN(message)));
    ck_assert_uint_eq(zjms_message_entry_count(message), COUNT);
    for (int i = 0; i < COUNT; i++) {
        const char *name;
        zjms_value_t value;
        zjms_message_get_entry_at(message, (size_t)i, &name, NULL);
        zjms_message_get_entry(message, name, ZJMS_INT, &value);
        assert_value(value, zjms_int(i));
    }
}

TEST(a_delivery_count_from_the_sender_is_hidden_by_the_real_one)
{
    zjms_message_t *message = new_text(NULL);
    assert_ok(zjms_message_set_property(message, "JMSXDeliveryCount", zjms_string("9")));
    message = OWN(sample_receive(message));
    const char *name;
    zjms_value_t value;
    ck_assert_uint_eq(zjms_message_property_count(message), 1);
    assert_ok(zjms_message_get_property_at(message, 0, &name, &value));
    assert_value(value, zjms_int(1));
}

TEST(bad_arguments_are_refused)
{
    zjms_message_t *message = new_text(NULL);
    zjms_message_t *made = message;
    assert_err(zjms_message_new_text("\xc0\x80", &made), ZJMS_EINVAL);
    ck_assert_ptr_null(made);
    assert_err(zjms_message_new_bytes(NULL, 1, &made), ZJMS_EINVAL);
    assert_err(zjms_message_new_bytes("", SIZE_MAX, &made), ZJMS_ETOOLARGE);
    assert_err(zjms_message_new(NULL), ZJMS_EINVAL);
    assert_err(zjms_message_get_text(NULL, &(const char *){NULL}, NULL), ZJMS_EINVAL);
    assert_contains(zjms_error_detail(), "zjms_message_get_text");
    assert_err(zjms_message_set_priority(message, 10), ZJMS_EINVAL);
    assert_err(zjms_message_set_type(message, "\xff"), ZJMS_EINVAL);
    assert_err(zjms_message_set_property(message, "a", (zjms_value_t){.type = ZJMS_BYTE, .integer = 128}), ZJMS_EINVAL);
    assert_err(zjms_message_set_property(message, "a", (zjms_value_t){.type = 99}), ZJMS_EFORMAT);
    assert_err(zjms_message_get_property(message, "a", 99, &(zjms_value_t){0}), ZJMS_EINVAL);
    assert_err(zjms_message_write(message, zjms_int(1)), ZJMS_EFORMAT);
}

TEST(a_destination_has_one_text_however_it_was_written)
{
    zjms_destination_t *one;
    zjms_destination_t *other;
    assert_ok(zjms_destination_new("queue://a/b", &one));
    assert_ok(zjms_destination_new_queue("a/b", &other));
    ck_assert(zjms_destination_equals(OWN(one), OWN(other)));
    ck_assert_str_eq(zjms_destination_text(one), "queue:a/b");
    ck_assert_str_eq(zjms_destination_name(one), "a/b");
    ck_assert(zjms_destination_is_queue(one) && !zjms_destination_is_topic(one) && !zjms_destination_is_temporary(one));
    assert_ok(zjms_destination_new_topic("a/b", &other));
    ck_assert(!zjms_destination_equals(one, OWN(other)));
    assert_err(zjms_destination_new("orders", &one), ZJMS_EDESTINATION);
    assert_err(zjms_destination_new_queue("//a", &one), ZJMS_EDESTINATION);
    assert_err(zjms_destination_new_queue("a.*", &one), ZJMS_EDESTINATION);
    assert_err(zjms_destination_new_topic(NULL, &one), ZJMS_EDESTINATION);
    assert_err(zjms_destination_new_topic(test_format("%0999d", 0), &one), ZJMS_ETOOLARGE);
}

static void assert_reads_back(zjms_value_t value)
{
    char text[ZJMS_VALUE_TEXT_SIZE];
    zjms_value_t spelled;
    zjms_value_t back;
    zjms_value_convert(value, ZJMS_STRING, text, &spelled);
    zjms_value_convert(spelled, value.type, NULL, &back);
    assert_value(back, value);
}

TEST_EACH(every_number_reads_back_from_its_spelling, SEEDS)
{
    seed_with(_i);
    for (int round = 0; round < 1000; round++) {
        assert_reads_back(value_from_bits(ZJMS_DOUBLE, any_bits()));
        assert_reads_back(value_from_bits(ZJMS_FLOAT, any_bits()));
        assert_reads_back(zjms_double((double)any_integer() / 1000));
        assert_reads_back(zjms_long(any_integer()));
    }
}

TEST(numbers_ignore_a_locale_with_a_decimal_comma)
{
    /* Made here, since few machines have such a locale installed. localedef warns of the parts that are left out. */
    test_write_file("comma.def", "LC_NUMERIC\ndecimal_point \",\"\nthousands_sep \"\"\ngrouping -1\nEND LC_NUMERIC\n");
    process_run("localedef -c -i ./comma.def ./comma");
    setenv("LOCPATH", test_path("."), 1);
    if (!setlocale(LC_NUMERIC, "comma"))
        test_skip("localedef cannot make a locale here");
    ck_assert_str_eq(test_format("%.1f", 2.5), "2,5");
    char text[ZJMS_VALUE_TEXT_SIZE];
    zjms_value_t value;
    assert_ok(zjms_value_convert(zjms_double(2.5), ZJMS_STRING, text, &value));
    ck_assert_str_eq(text, "2.5");
    assert_reads_back(zjms_double(2.5));
    assert_err(zjms_value_convert(zjms_string("2,5"), ZJMS_DOUBLE, NULL, &value), ZJMS_ENUMBERFORMAT);
    setlocale(LC_NUMERIC, "C");
}
