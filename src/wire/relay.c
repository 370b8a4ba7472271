#include "wire/relay.h"

#include "base/pack.h"

void relay_request_pack(buffer_t *out, const relay_request_t *request)
{
    pack_uint(out, request->consumer);
    pack_str(out, request->topic);
    pack_str(out, request->selector);
    pack_bool(out, request->no_local);
    if (request->has_on_slow)
        pack_uint(out, request->on_slow);
    else
        pack_nil(out);
}

bool relay_request_scan(scan_t *fields, relay_request_t *request)
{
    request->consumer = scan_uint(fields);
    request->topic = scan_str(fields);
    request->selector = scan_str_or_nil(fields);
    request->no_local = scan_bool(fields);
    request->has_on_slow = !scan_nil(fields);
    request->on_slow =
        request->has_on_slow ? (zjms_on_slow_t)scan_uint_up_to(fields, ZJMS_ON_SLOW_CONFLATE) : ZJMS_ON_SLOW_BLOCK;
    return !fields->failed && !(request->selector.data && memchr(request->selector.data, 0, request->selector.size));
}

void relay_terms_pack(buffer_t *out, const policy_t *policy, slice_t key_rules)
{
    pack_uint(out, policy->on_slow);
    pack_int(out, policy->stall_timeout_ms);
    pack_uint(out, policy->max_deliveries);
    if (policy->has_redelivery_delay)
        pack_int(out, policy->redelivery_delay_ms);
    else
        pack_nil(out);
    pack_uint(out, policy->redelivery_backoff);
    pack_int(out, policy->max_redelivery_delay_ms);
    pack_bin(out, key_rules.data, key_rules.size);
}

bool relay_terms_scan(scan_t *results, policy_t *policy, slice_t *key_rules)
{
    policy->on_slow = (zjms_on_slow_t)scan_uint_up_to(results, ZJMS_ON_SLOW_CONFLATE);
    policy->stall_timeout_ms = scan_int(results);
    policy->max_deliveries = (uint32_t)scan_uint_up_to(results, UINT32_MAX);
    policy->has_redelivery_delay = !scan_nil(results);
    policy->redelivery_delay_ms = policy->has_redelivery_delay ? scan_int(results) : 0;
    policy->redelivery_backoff = (uint32_t)scan_uint_up_to(results, UINT32_MAX);
    policy->max_redelivery_delay_ms = scan_int(results);
    *key_rules = scan_bin(results);
    return !results->failed;
}

void relay_piece_pack(buffer_t *out, const relay_piece_t *piece)
{
    command_pack(out, VERB_RELAYED, 0, 5);
    pack_uint(out, piece->consumer);
    pack_uint(out, piece->missed);
    pack_bool(out, piece->is_unknown);
    pack_uint(out, piece->frame_size);
    pack_bin(out, piece->bytes.data, piece->bytes.size);
}

bool relay_piece_scan(scan_t *fields, relay_piece_t *piece)
{
    piece->consumer = scan_uint(fields);
    piece->missed = scan_uint(fields);
    piece->is_unknown = scan_bool(fields);
    piece->frame_size = scan_uint_up_to(fields, UINT32_MAX);
    piece->bytes = scan_bin(fields);
    return !fields->failed && piece->bytes.size <= piece->frame_size;
}
