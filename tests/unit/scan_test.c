/* The scanner against msgpack-c. */
#include <math.h>

#include "base/pack.h"
#include "base/scan.h"
#include "unit/seeded.h"

enum { ROUNDS = 3000 };

static size_t any_size(void)
{
    static const size_t edges[] = {0, 1, 2, 4, 8, 15, 16, 17, 31, 32, 255, 256, 65535, 65536};
    return below(20) == 0 ? PICK(edges) : below(20);
}

static void pack_anything(buffer_t *out, int depth)
{
    static const char filler[65536] = "some bytes that are not all alike";
    size_t size = any_size();
    switch (below(depth > 0 ? 11 : 9)) {
    case 0:
        pack_nil(out);
        break;
    case 1:
        pack_bool(out, below(2));
        break;
    case 2:
        pack_int(out, any_integer());
        break;
    case 3:
        pack_uint(out, any_bits() >> below(64));
        break;
    case 4:
        msgpack_pack_float(PACKER(out), (float)any_integer() / 3);
        break;
    case 5:
        msgpack_pack_double(PACKER(out), (double)any_integer() / 3);
        break;
    case 6:
        pack_str(out, (slice_t){filler, size});
        break;
    case 7:
        pack_bin(out, filler, size);
        break;
    case 8:
        msgpack_pack_ext(PACKER(out), size, (int8_t)below(256));
        buffer_append(out, filler, size);
        break;
    default: {
        bool is_map = below(2);
        (is_map ? pack_map : pack_array)(out, size);
        for (size_t i = 0; i < (is_map ? 2 * size : size); i++) {
            if (size < 20)
                pack_anything(out, depth - 1);
            else
                pack_nil(out);
        }
    }
    }
}

static bool same_bytes(scan_token_t token, scan_type_t type, const char *data, size_t size)
{
    return token.type == type && slice_equals(token.bytes, (slice_t){data, size});
}

static bool agrees(scan_t *scan, const msgpack_object *object)
{
    scan_token_t token = scan_token(scan);
    const msgpack_object_union *via = &object->via;
    bool same = true;
    switch (object->type) {
    case MSGPACK_OBJECT_NIL:
        return token.type == SCAN_NIL;
    case MSGPACK_OBJECT_BOOLEAN:
        return token.type == SCAN_BOOL && token.number == via->boolean;
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
    case MSGPACK_OBJECT_NEGATIVE_INTEGER:
        return token.type == SCAN_INTEGER && token.number == via->u64 &&
               token.negative == (object->type == MSGPACK_OBJECT_NEGATIVE_INTEGER);
    case MSGPACK_OBJECT_FLOAT32:
    case MSGPACK_OBJECT_FLOAT64:
        return token.type == (object->type == MSGPACK_OBJECT_FLOAT32 ? SCAN_FLOAT : SCAN_DOUBLE) &&
               (token.real == via->f64 || (isnan(token.real) && isnan(via->f64)));
    case MSGPACK_OBJECT_STR:
        return same_bytes(token, SCAN_STR, via->str.ptr, via->str.size);
    case MSGPACK_OBJECT_BIN:
        return same_bytes(token, SCAN_BIN, via->bin.ptr, via->bin.size);
    case MSGPACK_OBJECT_EXT:
        return same_bytes(token, SCAN_EXT, via->ext.ptr, via->ext.size) && token.ext_type == via->ext.type;
    case MSGPACK_OBJECT_ARRAY:
        for (size_t i = 0; i < via->array.size; i++)
            same = same && agrees(scan, &via->array.ptr[i]);
        return same && token.type == SCAN_ARRAY && token.number == via->array.size;
    default:
        for (size_t i = 0; i < via->map.size; i++)
            same = same && agrees(scan, &via->map.ptr[i].key) && agrees(scan, &via->map.ptr[i].val);
        return same && token.type == SCAN_MAP && token.number == via->map.size;
    }
}

/* What the scanner refuses is not shown to msgpack-c, which would reserve gigabytes for a false count. */
static bool is_accepted(slice_t bytes, int round)
{
    scan_t scan = scan_of(bytes);
    slice_t skipped = scan_skip(&scan, 1);
    if (scan.failed)
        return false;
    msgpack_unpacked unpacked;
    msgpack_unpacked_init(&unpacked);
    size_t size = 0;
    bool unpacks = msgpack_unpack_next(&unpacked, bytes.data, bytes.size, &size) == MSGPACK_UNPACK_SUCCESS;
    scan = scan_of(bytes);
    assert_quietly(unpacks && size == skipped.size && agrees(&scan, &unpacked.data), "they differ in round %d", round);
    msgpack_unpacked_destroy(&unpacked);
    return true;
}

TEST_EACH(the_scanner_reads_what_msgpack_c_reads_even_after_damage, SEEDS)
{
    seed_with(_i);
    buffer_t bytes = {0};
    for (int round = 0; round < ROUNDS; round++) {
        buffer_clear(&bytes);
        pack_anything(&bytes, 2);
        assert_quietly(is_accepted(buffer_slice(&bytes), round), "refused in round %d", round);
        assert_quietly(!is_accepted((slice_t){bytes.data, below(bytes.size)}, round), "a prefix passed in round %d",
                       round);
        damage(&bytes);
        is_accepted(buffer_slice(&bytes), round);
    }
    buffer_free(&bytes);
}

TEST(a_count_larger_than_the_bytes_left_is_refused)
{
    scan_t scan = scan_of((slice_t){"\xdd\x7f\xff\xff\xff\xc0", 6});
    ck_assert_uint_eq(scan_array(&scan), 0);
    ck_assert(scan.failed);
    scan = scan_of((slice_t){"\x82\x01\x02\x03", 4});
    ck_assert_uint_eq(scan_map(&scan), 0);
    ck_assert(scan.failed);
}

TEST(after_a_mismatch_every_read_gives_nothing)
{
    scan_t scan = scan_of((slice_t){"\xff\x01\xa1x", 4});
    ck_assert_uint_eq(scan_uint(&scan), 0);
    ck_assert_uint_eq(scan_uint(&scan), 0);
    ck_assert_ptr_null(scan_str(&scan).data);
    ck_assert(scan.failed);
}
