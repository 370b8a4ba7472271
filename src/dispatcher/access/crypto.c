#include "dispatcher/access/crypto.h"

#include <errno.h>
#include <stdlib.h>

#include "config.h"

#ifdef HAVE_SODIUM
#include <sodium.h>

/* Argon2id. A hash names its own costs, so these can change. */
enum { PASSES = 3, MEMORY = 32 * 1024 * 1024 };

_Static_assert(CRYPTO_HASH_SIZE == crypto_pwhash_STRBYTES, "a hash fits");

zjms_err_t crypto_start(const char *purpose)
{
    return sodium_init() >= 0 ? ZJMS_OK : error_set(ZJMS_EIO, "%s needs libsodium, which cannot start", purpose);
}

zjms_err_t crypto_hash_password(slice_t password, char hash[CRYPTO_HASH_SIZE])
{
    return crypto_pwhash_str(hash, password.data, password.size, PASSES, MEMORY) == 0 ? ZJMS_OK : error_no_memory();
}

zjms_err_t crypto_check_password(slice_t password, const char *hash)
{
    char unused[CRYPTO_HASH_SIZE];
    errno = 0;
    if (!hash[0])
        crypto_hash_password(password, unused);
    else if (crypto_pwhash_str_verify(hash, password.data, password.size) == 0)
        return ZJMS_OK;
    return errno == ENOMEM ? ZJMS_ENOMEM : ZJMS_ESECURITY;
}

crypto_digest_t crypto_digest(slice_t key, const slice_t *parts, size_t count)
{
    crypto_digest_t digest;
    crypto_generichash_state state;
    crypto_generichash_init(&state, (const uint8_t *)key.data, key.size, sizeof digest.bytes);
    for (size_t i = 0; i < count; i++) {
        const uint8_t size[] = {(uint8_t)(parts[i].size >> 8), (uint8_t)parts[i].size};
        crypto_generichash_update(&state, size, sizeof size);
        crypto_generichash_update(&state, (const uint8_t *)parts[i].data, parts[i].size);
    }
    crypto_generichash_final(&state, digest.bytes, sizeof digest.bytes);
    sodium_memzero(&state, sizeof state);
    return digest;
}

uint64_t crypto_short_digest(const uint8_t *key, const slice_t *parts, size_t count)
{
    uint64_t pair[2] = {0};
    for (size_t i = 0; i < count; i++) {
        uint64_t digest;
        crypto_shorthash((uint8_t *)&pair[1], (const uint8_t *)(parts[i].data ? parts[i].data : ""), parts[i].size,
                         key);
        crypto_shorthash((uint8_t *)&digest, (const uint8_t *)pair, sizeof pair, key);
        pair[0] = digest;
    }
    return pair[0];
}

bool crypto_digests_equal(const crypto_digest_t *a, const crypto_digest_t *b)
{
    return sodium_memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

#else
#pragma GCC diagnostic ignored "-Wunused-parameter"

zjms_err_t crypto_start(const char *purpose)
{
    return error_set(ZJMS_EUNSUPPORTED,
                     "%s needs libsodium, and this dispatcher was built without it; on Debian or Ubuntu, install "
                     "libsodium-dev and build again",
                     purpose);
}

zjms_err_t crypto_hash_password(slice_t password, char hash[CRYPTO_HASH_SIZE])
{
    abort();
}

zjms_err_t crypto_check_password(slice_t password, const char *hash)
{
    abort();
}

crypto_digest_t crypto_digest(slice_t key, const slice_t *parts, size_t count)
{
    abort();
}

bool crypto_digests_equal(const crypto_digest_t *a, const crypto_digest_t *b)
{
    abort();
}

uint64_t crypto_short_digest(const uint8_t *key, const slice_t *parts, size_t count)
{
    abort();
}
#endif
