#include "wire/topic.h"

#include "base/numbers.h"
#include "base/pack.h"

/* Far enough from overflow that counts can be added freely. */
#define COUNT_LIMIT ((uint64_t)1 << 62)

static uint32_t field_count(uint64_t verb)
{
    static const uint32_t counts[] = {
        [TOPIC_MARK] = 8,     [TOPIC_DATA] = 2, [TOPIC_CREDIT] = 2, [TOPIC_ACK] = 4,    [TOPIC_RESEND] = 2,
        [TOPIC_CATCH_UP] = 1, [TOPIC_RING] = 3, [TOPIC_POOL] = 2,   [TOPIC_COPIED] = 2, [TOPIC_REFERENCE] = 6};
    return verb < COUNT_OF(counts) ? counts[verb] : 0;
}

void topic_head_pack(buffer_t *out, const topic_head_t *head)
{
    bool has_tail = head->verb == TOPIC_MARK && head->tail.size > 0;
    bool has_host = has_tail || (head->verb == TOPIC_MARK && !uid_is_none(head->host));
    pack_array(out, 2 + field_count(head->verb) + has_host + has_tail);
    pack_uint(out, head->verb);
    pack_uid(out, head->publisher);
    switch (head->verb) {
    case TOPIC_MARK:
        pack_uint(out, TOPIC_VERSION);
        pack_uint(out, head->link);
        pack_uint(out, head->start);
        pack_uint(out, head->position);
        pack_uint(out, head->cost);
        pack_uint(out, head->released);
        pack_uint(out, head->ask);
        if (head->is_remote)
            pack_int(out, head->clock_ms);
        else
            pack_nil(out);
        if (has_host)
            pack_uid(out, head->host);
        if (has_tail)
            pack_bin(out, head->tail.data, head->tail.size);
        break;
    case TOPIC_DATA:
        if (head->position == TOPIC_NEXT_POSITION)
            pack_nil(out);
        else
            pack_uint(out, head->position);
        pack_int(out, head->clock_ms);
        break;
    case TOPIC_CATCH_UP:
        pack_uint(out, head->link);
        break;
    case TOPIC_RING:
        pack_uint(out, head->link);
        pack_uint(out, head->frames);
        pack_uint(out, head->offer);
        break;
    case TOPIC_POOL:
        pack_uint(out, head->link);
        pack_uint(out, head->offer);
        break;
    case TOPIC_REFERENCE:
        pack_uint(out, head->link);
        pack_uint(out, head->position);
        pack_uint(out, head->cost);
        pack_uint(out, head->place.unit);
        pack_uint(out, head->place.size);
        pack_uint(out, head->place.stamp);
        break;
    case TOPIC_COPIED:
    case TOPIC_RESEND:
        pack_uint(out, head->link);
        pack_uint(out, head->cost);
        break;
    case TOPIC_CREDIT:
        pack_uint(out, head->link);
        pack_uint(out, head->released);
        break;
    case TOPIC_ACK:
        pack_uint(out, head->link);
        pack_uint(out, head->released);
        pack_uint(out, head->position);
        pack_uint(out, head->ask);
        break;
    default:
        break;
    }
}

static int64_t scan_clock(scan_t *frame)
{
    return (int64_t)scan_uint_up_to(frame, COUNT_LIMIT / 4);
}

bool topic_head_scan(scan_t *frame, topic_head_t *head)
{
    *head = (topic_head_t){0};
    uint32_t fields = scan_fields(frame, 2);
    head->verb = scan_uint(frame);
    head->publisher = scan_uid(frame);
    if (fields < field_count(head->verb)) {
        scan_fail(frame);
        return false;
    }
    switch (head->verb) {
    case TOPIC_MARK:
        head->version = scan_uint(frame);
        head->link = scan_uint(frame);
        head->start = scan_uint_up_to(frame, COUNT_LIMIT);
        head->position = scan_uint_up_to(frame, COUNT_LIMIT);
        head->cost = scan_uint_up_to(frame, COUNT_LIMIT);
        head->released = scan_uint_up_to(frame, COUNT_LIMIT);
        head->ask = (topic_ask_t)scan_uint_up_to(frame, TOPIC_ASK_END);
        head->is_remote = !scan_nil(frame);
        head->clock_ms = head->is_remote ? scan_clock(frame) : 0;
        if (fields > field_count(TOPIC_MARK)) {
            head->host = scan_uid(frame);
            fields--;
        }
        if (fields > field_count(TOPIC_MARK)) {
            head->tail = scan_bin(frame);
            fields--;
        }
        break;
    case TOPIC_DATA:
        head->position = scan_nil(frame) ? TOPIC_NEXT_POSITION : scan_uint_up_to(frame, COUNT_LIMIT);
        head->clock_ms = scan_clock(frame);
        break;
    case TOPIC_CATCH_UP:
        head->link = scan_uint(frame);
        break;
    case TOPIC_RING:
        head->link = scan_uint(frame);
        head->frames = scan_uint_up_to(frame, UINT32_MAX);
        head->offer = scan_uint(frame);
        break;
    case TOPIC_POOL:
        head->link = scan_uint(frame);
        head->offer = scan_uint(frame);
        break;
    case TOPIC_REFERENCE:
        head->link = scan_uint(frame);
        head->position = scan_uint_up_to(frame, COUNT_LIMIT);
        head->cost = scan_uint_up_to(frame, COUNT_LIMIT);
        head->place.unit = (uint32_t)scan_uint_up_to(frame, UINT32_MAX);
        head->place.size = (uint32_t)scan_uint_up_to(frame, UINT32_MAX);
        head->place.stamp = (uint32_t)scan_uint_up_to(frame, UINT32_MAX);
        break;
    case TOPIC_COPIED:
    case TOPIC_RESEND:
        head->link = scan_uint(frame);
        head->cost = scan_uint_up_to(frame, COUNT_LIMIT);
        break;
    case TOPIC_CREDIT:
        head->link = scan_uint(frame);
        head->released = scan_uint_up_to(frame, COUNT_LIMIT);
        break;
    case TOPIC_ACK:
        head->link = scan_uint(frame);
        head->released = scan_uint_up_to(frame, COUNT_LIMIT);
        head->position = scan_uint_up_to(frame, COUNT_LIMIT);
        head->ask = (topic_ask_t)scan_uint_up_to(frame, TOPIC_ASK_END);
        break;
    default:
        break;
    }
    if (fields > field_count(head->verb))
        scan_skip(frame, fields - field_count(head->verb));
    return !frame->failed;
}
