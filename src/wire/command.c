#include "wire/command.h"

#include "base/pack.h"

bool command_scan(scan_t *frame, command_t *command)
{
    uint32_t field_count = scan_fields(frame, 2);
    command->verb = scan_uint(frame);
    command->request = scan_uint(frame);
    command->fields = scan_of(scan_skip(frame, field_count));
    command->following = scan_rest(frame);
    return !frame->failed;
}

void command_pack(buffer_t *out, unsigned verb, uint64_t request, uint32_t field_count)
{
    pack_array(out, 2 + field_count);
    pack_uint(out, verb);
    pack_uint(out, request);
}

void clock_pack(buffer_t *out, int64_t now_ms)
{
    command_pack(out, VERB_CLOCK, 0, 1);
    pack_int(out, now_ms);
}

void reply_pack(buffer_t *out, uint64_t request, uint32_t result_count)
{
    command_pack(out, VERB_REPLY, request, 1 + result_count);
    pack_uint(out, ZJMS_OK);
}

void reply_pack_error(buffer_t *out, uint64_t request, zjms_err_t err, const char *detail)
{
    command_pack(out, VERB_REPLY, request, 2);
    pack_uint(out, err);
    pack_text(out, detail);
}

zjms_err_t reply_scan(scan_t *fields)
{
    zjms_err_t err = (zjms_err_t)scan_uint_up_to(fields, INT32_MAX);
    slice_t detail = err == ZJMS_OK ? (slice_t){0} : scan_str(fields);
    if (fields->failed)
        return error_set(ZJMS_EPROTOCOL, "the dispatcher's reply is malformed");
    return err == ZJMS_OK ? ZJMS_OK : error_set(err, "%.*s", SLICE_ARGS(detail));
}
