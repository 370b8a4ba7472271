#include "queue/util/memory.h"

#include "base/name.h"

void *must_have(void *allocated)
{
    if (!allocated)
        abort();
    return allocated;
}

char *text_copy(slice_t text)
{
    return text.data ? must_have(strndup(text.data, text.size)) : NULL;
}

bool text_equals(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

zhashx_t *map_by_text(void)
{
    zhashx_t *map = must_have(zhashx_new());
    zhashx_set_key_duplicator(map, NULL);
    zhashx_set_key_destructor(map, NULL);
    return map;
}

static size_t hash_number(const void *key)
{
    return (size_t) * (const uint64_t *)key;
}

static int compare_numbers(const void *a, const void *b)
{
    return *(const uint64_t *)a != *(const uint64_t *)b;
}

zhashx_t *map_by_number(void)
{
    zhashx_t *map = map_by_text();
    zhashx_set_key_hasher(map, hash_number);
    zhashx_set_key_comparator(map, compare_numbers);
    return map;
}

void *map_find_text(zhashx_t *map, slice_t key)
{
    char text[NAME_BUFFER_SIZE];
    if (!key.data || key.size >= sizeof text || memchr(key.data, 0, key.size))
        return NULL;
    memcpy(text, key.data, key.size);
    text[key.size] = 0;
    return zhashx_lookup(map, text);
}

/* FNV-1a. */
uint64_t hash_bytes(slice_t bytes)
{
    uint64_t hash = 0xcbf29ce484222325U;
    for (size_t i = 0; i < bytes.size; i++)
        hash = (hash ^ (uint8_t)bytes.data[i]) * 0x100000001b3U;
    return hash;
}
