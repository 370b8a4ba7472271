/* The encoding of items and runs. */
#include "base/pack.h"
#include "message/codec.h"
#include "message/state.h"
#include "message/value.h"
#include "support/values.h"
#include "unit/sample.h"
#include "unit/seeded.h"
#include "wire/batch.h"

#define BYTES(literal) ((slice_t){literal, sizeof(literal) - 1})

enum { ROUNDS = 1000, MOST_VALUES = 48 };

static bool is_encoded_message(slice_t bytes)
{
    scan_t scan = scan_of(bytes);
    encoded_message_t encoded;
    return encoded_message_scan(&scan, &encoded) && !scan_more(&scan);
}

static zjms_value_t scanned(scan_t *scan)
{
    zjms_value_t value;
    codec_scan(scan, &value);
    return value;
}

static void assert_packs_as(const zjms_message_t *message, slice_t wanted)
{
    buffer_t out = {0};
    message_pack(message, &out);
    ck_assert_uint_eq(out.size, wanted.size);
    ck_assert_mem_eq(out.data, wanted.data, wanted.size);
    buffer_free(&out);
}

TEST(the_encoding_of_an_item_never_changes)
{
    zjms_message_t *message;
    assert_ok(zjms_message_new_text("hi", &message));
    assert_packs_as(OWN(message), BYTES("\x92\x01\xa2hi"));
    assert_ok(zjms_message_set_property(message, "n", zjms_int(-2)));
    assert_ok(zjms_message_set_type(message, "t"));
    assert_packs_as(message, BYTES("\x94\x01\xa2hi\x81\xa1n\xd6\x03\xff\xff\xff\xfe\x81\x02\xa1t"));

    assert_ok(zjms_message_new_stream(&message));
    const zjms_value_t values[] = {zjms_null(),  zjms_bool(true), zjms_byte(1),   zjms_short(2),     zjms_char(3),
                                   zjms_long(4), zjms_float(1),   zjms_double(1), zjms_bytes("x", 1)};
    for (size_t i = 0; i < COUNT_OF(values); i++)
        assert_ok(zjms_message_write(message, values[i]));
    assert_packs_as(OWN(message),
                    BYTES("\x92\x04\x99\xc0\xc3\xd4\x01\x01\xd5\x02\0\x02\xd5\x04\0\x03\x04\xca\x3f\x80\0\0"
                          "\xcb\x3f\xf0\0\0\0\0\0\0\xc4\x01x"));
}

TEST(an_item_of_the_wrong_shape_is_refused)
{
    const slice_t bad[] = {
        BYTES(""),
        BYTES("\x91\x00"),                           /* no body */
        BYTES("\x92\x06\xc0"),                       /* an unknown kind */
        BYTES("\x92\x00\xa0"),                       /* a body where there is none */
        BYTES("\x92\x01\xc4\x00"),                   /* bytes for a text */
        BYTES("\x92\x02\xc4\x02x"),                  /* cut short */
        BYTES("\x92\x01\xd9\x02x"),                  /* a text that is cut short */
        BYTES("\x92\x02\xd9\x01x"),                  /* a text for bytes */
        BYTES("\x92\x03\x81\x01\x01"),               /* a name that is no string */
        BYTES("\x92\x04\x91\x90"),                   /* a nested array */
        BYTES("\x92\x04\x91\xcf\x80\0\0\0\0\0\0\0"), /* more than a long */
        BYTES("\x92\x04\x91\xd4\x03\x01"),           /* an int of one byte */
        BYTES("\x93\x00\xc0\x81\xa1n\xc4\x00"),      /* a property of bytes */
        BYTES("\x93\x00\xc0\x81\xa1n\xd5\x04\0x"),   /* a property that is a char */
        BYTES("\x94\x00\xc0\xc0\x81\x02\xc4\x00"),   /* a type of bytes */
    };
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        ck_assert_msg(!is_encoded_message(bad[i]), "item %zu passed", i);
}

TEST(fields_and_headers_of_a_later_version_are_passed_over)
{
    slice_t encoded = BYTES("\x95\x00\xc0\xc0\x82\x09\x92\x01\x02\x02\xa1t\x91\xc0");
    const char *type;
    assert_ok(zjms_message_get_type(OWN(sample_receive_encoded_message(encoded, NULL)), &type));
    ck_assert_str_eq(type, "t");
}

TEST(a_string_that_is_not_utf8_is_never_lent)
{
    zjms_message_t *message =
        OWN(sample_receive_encoded_message(BYTES("\x94\x01\xa1\xff\x81\xa1s\xa1\xff\x82\x02\xa1\xff\x03\xa1x"), NULL));
    const char *text;
    zjms_value_t value;
    const zjms_destination_t *reply_to;
    assert_err(zjms_message_get_text(message, &text, NULL), ZJMS_EFORMAT);
    assert_err(zjms_message_get_text(message, &text, NULL), ZJMS_EFORMAT);
    assert_err(zjms_message_get_property(message, "s", ZJMS_ANY, &value), ZJMS_EFORMAT);
    assert_err(zjms_message_get_type(message, &text), ZJMS_EFORMAT);
    assert_err(zjms_message_get_reply_to(message, &reply_to), ZJMS_EDESTINATION);
}

TEST(repacking_drops_and_adds_properties_and_keeps_the_rest)
{
    zjms_message_t *message =
        OWN(sample_receive_encoded_message(BYTES("\x94\x01\xa2hi\x82\xa3x_y\x01\xa1k\x02\x81\x02\xa1t"), NULL));
    buffer_t out = {0};
    encoded_message_repack(&message->arrival->encoded, "x_", BYTES("\xa3x_z\x03"), 1, &out);
    ck_assert(slice_equals(buffer_slice(&out), BYTES("\x94\x01\xa2hi\x82\xa1k\x02\xa3x_z\x03\x81\x02\xa1t")));
    buffer_free(&out);
}

static zjms_value_t any_value(bool for_body)
{
    static char letters[300];
    if (!letters[0])
        for (size_t i = 0; i < sizeof letters; i++)
            letters[i] = (char)('a' + i % 26);
    zjms_type_t type = (zjms_type_t)below(ZJMS_BYTES + 1);
    if (type == ZJMS_NULL || (!for_body && (type == ZJMS_CHAR || type == ZJMS_BYTES)))
        return zjms_null();
    if (type == ZJMS_STRING || type == ZJMS_BYTES)
        return value_of_slice(type, (slice_t){letters + below(20), below(2) ? below(40) : below(280)});
    return value_from_bits(type, (uint64_t)any_integer());
}

/* What a map, or the properties, should hold under the names n0, n1 and so on. */
typedef struct {
    zjms_value_t values[MOST_VALUES];
    size_t count;
} model_t;

static const char *name_at(size_t index)
{
    static char name[24];
    snprintf(name, sizeof name, "n%zu", index);
    return name;
}

static void fill(zjms_message_t *message, bool body, model_t *model)
{
    model->count = 0;
    for (size_t sets = below((size_t)2 * MOST_VALUES); sets > 0; sets--) {
        bool replace = model->count == MOST_VALUES || (model->count > 0 && below(3) == 0);
        size_t index = replace ? below(model->count) : model->count++;
        model->values[index] = any_value(body);
        zjms_err_t err =
            (body ? zjms_message_set_entry : zjms_message_set_property)(message, name_at(index), model->values[index]);
        assert_quietly(err == ZJMS_OK, "%s", zjms_error_detail());
    }
}

static void assert_holds(zjms_message_t *message, bool body, const model_t *model)
{
    zjms_value_t values[MOST_VALUES];
    for (size_t i = 0; i < model->count; i++) {
        const char *name = "";
        (body ? zjms_message_get_entry_at : zjms_message_get_property_at)(message, i, &name, &values[i]);
        assert_quietly(name && strcmp(name, name_at(i)) == 0, "name %zu is wrong", i);
        zjms_value_t by_name;
        (body ? zjms_message_get_entry : zjms_message_get_property)(message, name_at(i), ZJMS_ANY, &by_name);
        assert_value(by_name, model->values[i]);
    }
    /* Only now, to show that no loan spoils another. */
    for (size_t i = 0; i < model->count; i++) {
        assert_value(values[i], model->values[i]);
        assert_quietly(values[i].type != ZJMS_STRING || strlen(values[i].data) == values[i].size, "no NUL");
    }
}

TEST_EACH(random_maps_and_properties_survive_packing_and_copying, SEEDS)
{
    seed_with(_i);
    for (int round = 0; round < ROUNDS / 5; round++) {
        model_t entries;
        model_t properties;
        zjms_message_t *messages[4];
        zjms_message_new_map(&messages[0]);
        fill(messages[0], true, &entries);
        fill(messages[0], false, &properties);
        zjms_message_copy(messages[0], &messages[1]);
        messages[2] = sample_receive(messages[1]);
        messages[3] = sample_receive(messages[2]);
        for (size_t i = 0; i < properties.count; i++) {
            scan_t scan = scan_of(encoded_message_property(&messages[2]->arrival->encoded, slice_of(name_at(i))));
            assert_value(scanned(&scan), properties.values[i]);
        }
        for (size_t i = 0; i < COUNT_OF(messages); i++) {
            assert_holds(messages[i], true, &entries);
            assert_holds(messages[i], false, &properties);
            assert_quietly(zjms_message_entry_count(messages[i]) == entries.count, "the count is wrong");
            zjms_message_destroy(&messages[i]);
        }
    }
}

TEST_EACH(a_damaged_item_is_refused_or_reads_as_msgpack_c_reads_it, SEEDS)
{
    seed_with(_i);
    int accepted = 0;
    buffer_t bytes = {0};
    for (int round = 0; round < 5 * ROUNDS; round++) {
        zjms_message_t *message;
        zjms_message_new_stream(&message);
        for (size_t count = below(5); count > 0; count--)
            zjms_message_write(message, any_value(true));
        zjms_message_set_property(message, "p", any_value(false));
        buffer_clear(&bytes);
        message_pack(message, &bytes);
        zjms_message_destroy(&message);
        damage(&bytes);
        scan_t scan = scan_of(buffer_slice(&bytes));
        encoded_message_t encoded;
        if (!encoded_message_scan(&scan, &encoded) || encoded.kind != ZJMS_BODY_STREAM)
            continue;
        accepted++;
        scan = scan_of(buffer_slice(&bytes));
        assert_quietly(scan_skip(&scan, 1).size == encoded.whole.size, "the size differs in round %d", round);
        scan = scan_of(encoded.body);
        uint32_t count = scan_nil(&scan) ? 0 : scan_array(&scan);
        slice_t values = scan_rest(&scan);
        for (size_t offset = 0; count > 0; count--)
            assert_value(codec_unpack(values, &offset), scanned(&scan));
    }
    ck_assert_int_gt(accepted, ROUNDS / 2);
    buffer_free(&bytes);
}

static batch_t any_batch(void)
{
    batch_t batch = {.messages = BYTES("\x92\x00\xc0")};
    batch.envelope.destination = slice_of(below(2) ? "queue:a" : "topic:a.name.that.is.longer.than.a.fixstr");
    batch.envelope.origin.bytes[below(UID_SIZE)] = (uint8_t)below(256);
    batch.envelope.sequence = any_bits() >> (1 + below(63));
    batch.envelope.priority = (uint8_t)below(PRIORITY_COUNT);
    batch.envelope.persistent = below(2);
    batch.envelope.timestamp_ms = any_integer();
    batch.envelope.expiration_ms = any_integer();
    batch.envelope.delivery_time_ms = any_integer();
    batch.born_ms = any_integer() / 16;
    batch.expires_ms = below(2) ? NEVER : any_integer() / 16;
    batch.due_ms = below(2) ? BATCH_AT_ONCE : any_integer() / 16;
    batch.count = 1 + (uint32_t)below(BATCH_MAX_COUNT);
    return batch;
}

static bool same_batch(const batch_t *a, const batch_t *b)
{
    const envelope_t *x = &a->envelope;
    const envelope_t *y = &b->envelope;
    return slice_equals(x->destination, y->destination) && uid_equals(x->origin, y->origin) &&
           x->sequence == y->sequence && x->priority == y->priority && x->persistent == y->persistent &&
           x->timestamp_ms == y->timestamp_ms && x->expiration_ms == y->expiration_ms &&
           x->delivery_time_ms == y->delivery_time_ms && a->born_ms == b->born_ms && a->expires_ms == b->expires_ms &&
           a->due_ms == b->due_ms && a->count == b->count && slice_equals(a->messages, b->messages);
}

TEST_EACH(a_run_survives_packing_and_a_damaged_one_stays_within_its_limits, SEEDS)
{
    seed_with(_i);
    buffer_t bytes = {0};
    for (int round = 0; round < 5 * ROUNDS; round++) {
        batch_t sent = any_batch();
        batch_t got;
        buffer_clear(&bytes);
        batch_pack(&bytes, &sent);
        scan_t scan = scan_of(buffer_slice(&bytes));
        assert_quietly(batch_scan(&scan, &got) && !scan_more(&scan) && same_batch(&sent, &got), "round %d", round);
        damage(&bytes);
        scan = scan_of(buffer_slice(&bytes));
        if (batch_scan(&scan, &got))
            assert_quietly(got.count >= 1 && got.count <= BATCH_MAX_COUNT && got.envelope.priority < PRIORITY_COUNT &&
                               got.messages.data + got.messages.size <= bytes.data + bytes.size,
                           "round %d", round);
    }
    buffer_free(&bytes);
}
