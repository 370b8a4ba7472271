#include "store/util/checksum.h"

#include <endian.h>
#include <pthread.h>

#define POLYNOMIAL 0x82f63b78u

enum { WORD = sizeof(uint64_t) };

/* tables[n][byte] is the effect of `byte` followed by n zeros, so that a word takes one round of look-ups. */
static uint32_t tables[WORD][256];

static void fill_tables(void)
{
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t remainder = byte;
        for (int zeros = 0; zeros < WORD; zeros++) {
            for (int bit = 0; bit < 8; bit++)
                remainder = remainder >> 1 ^ (remainder & 1 ? POLYNOMIAL : 0);
            tables[zeros][byte] = remainder;
        }
    }
}

static uint64_t word_at(const char *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, WORD);
    return le64toh(word);
}

uint32_t checksum_bytes_portably(uint32_t checksum, slice_t bytes)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_tables);
    uint32_t state = ~checksum;
    size_t at = 0;
    for (; at + WORD <= bytes.size; at += WORD) {
        uint64_t word = word_at(bytes.data + at) ^ state;
        state = 0;
        for (int i = 0; i < WORD; i++)
            state ^= tables[WORD - 1 - i][word >> 8 * i & 0xff];
    }
    for (; at < bytes.size; at++)
        state = state >> 8 ^ tables[0][(state ^ (uint8_t)bytes.data[at]) & 0xff];
    return ~state;
}

#ifdef __x86_64__
__attribute__((target("sse4.2"))) static uint32_t checksum_bytes_by_sse(uint32_t checksum, slice_t bytes)
{
    uint64_t state = ~checksum;
    size_t at = 0;
    for (; at + WORD <= bytes.size; at += WORD)
        state = __builtin_ia32_crc32di(state, word_at(bytes.data + at));
    for (; at < bytes.size; at++)
        state = __builtin_ia32_crc32qi((uint32_t)state, (uint8_t)bytes.data[at]);
    return ~(uint32_t)state;
}
#endif

uint32_t checksum_bytes(uint32_t checksum, slice_t bytes)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("sse4.2"))
        return checksum_bytes_by_sse(checksum, bytes);
#endif
    return checksum_bytes_portably(checksum, bytes);
}

uint32_t checksum_numbers(uint32_t checksum, const int64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t word = htole64((uint64_t)numbers[i]);
        checksum = checksum_bytes(checksum, (slice_t){(const char *)&word, WORD});
    }
    return checksum;
}
