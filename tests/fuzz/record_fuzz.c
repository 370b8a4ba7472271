/* A registry file, and, since no fuzzer guesses a checksum, the same bytes as the value of a sound one. */
#include <stdlib.h>

#include "registry/subscriber.h"
#include "registry/subscription.h"

static void read_as_each_kind(const record_t *record)
{
    subscriber_record_t subscriber;
    subscriber_record_parse(record, &subscriber);

    subscription_record_t first;
    subscription_record_t second;
    if (!subscription_record_parse(record, &first))
        return;
    buffer_t value = {0};
    subscription_record_pack(&value, &first);
    if (!subscription_record_parse(&(record_t){.value = buffer_slice(&value)}, &second) ||
        !slice_equals(first.topic, second.topic) || !slice_equals(first.selector, second.selector))
        abort();
    buffer_free(&value);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const slice_t input = {(const char *)data, size};
    record_t record;
    if (record_parse(input, &record) == ZJMS_OK)
        read_as_each_kind(&record);

    buffer_t file = {0};
    record_pack(&file, &(record_t){.key = slice_of("0123456789abcdef"), .value = input});
    if (record_parse(buffer_slice(&file), &record) == ZJMS_OK) {
        if (size > 0 && (record.value.size > size || memcmp(record.value.data, data, record.value.size) != 0))
            abort();
        read_as_each_kind(&record);
    }
    buffer_free(&file);
    return 0;
}
