/*
 * What a stranger can make the console parse: lines for the Host and Origin headers, and then a body of arguments,
 * which select from a listing. No name that another site could own may get past the check of the headers.
 */
#include <stdlib.h>

#include "console/call.h"
#include "console/listing.h"
#include "console/origin.h"

static slice_t take_line(slice_t *rest)
{
    const char *end = memchr(rest->data, '\n', rest->size);
    slice_t line = {rest->data, end ? (size_t)(end - rest->data) : rest->size};
    *rest = slice_after(*rest, line.size + (end != NULL));
    return line;
}

static void check_headers(slice_t host, slice_t origin)
{
    static const origin_policy_t policy;
    address_t address;
    if (origin_check(&policy, host, origin) != ZJMS_OK)
        return;
    if (!address_parse(host, &address) || address.port > UINT16_MAX || !slice_starts_with(origin, "http"))
        abort();
    bool is_number = strchr(address.host, ':') || address.host[strspn(address.host, "0123456789.")] == '\0';
    if (!is_number && strcmp(address.host, "localhost") != 0)
        abort();
}

static void check_listing(slice_t body)
{
    call_t call = {.arguments = json_object()};
    json_t *rows = json_pack("[{ss si} {ss sn} {ss sb}]", "name", "DLQ.a", "depth", 2, "name", "b", "depth", "name",
                             "c", "paused", true);
    json_t *page = NULL;
    buffer_append(&call.body, body.data, body.size);
    if (call_add_body_arguments(&call) == ZJMS_OK && listing_page(rows, call.arguments, &page) == ZJMS_OK &&
        (double)json_array_size(json_object_get(page, "rows")) > row_number(page, "matched"))
        abort();
    json_decref(page);
    json_decref(rows);
    json_decref(call.arguments);
    buffer_free(&call.body);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    slice_t rest = {size > 0 ? (const char *)data : "", size};
    slice_t host = take_line(&rest);
    check_headers(host, take_line(&rest));
    check_listing(rest);
    return 0;
}
