/* All that the dispatcher asks of libsodium. In a build without it, only crypto_start may be called, and it fails. */
#ifndef DISPATCHER_ACCESS_CRYPTO_H
#define DISPATCHER_ACCESS_CRYPTO_H

#include <stdint.h>

#include "base/error.h"
#include "base/slice.h"

enum { CRYPTO_HASH_SIZE = 128, CRYPTO_DIGEST_SIZE = 32 };

typedef struct {
    uint8_t bytes[CRYPTO_DIGEST_SIZE];
} crypto_digest_t;

/* `purpose` is what needs libsodium, for the error. */
zjms_err_t crypto_start(const char *purpose);

/* These two are slow by design, and take 32 MiB while they run. Each gives ZJMS_ENOMEM if it cannot have that. */
zjms_err_t crypto_hash_password(slice_t password, char hash[CRYPTO_HASH_SIZE]);
/* Gives ZJMS_ESECURITY for a wrong password. An empty hash matches nothing, and takes as long. */
zjms_err_t crypto_check_password(slice_t password, const char *hash);

/* A fast hash of `count` parts, under a key of 16 to 64 bytes. */
crypto_digest_t crypto_digest(slice_t key, const slice_t *parts, size_t count);
/* The same, but much faster, for a digest that is never shown. The key has 16 bytes. */
uint64_t crypto_short_digest(const uint8_t *key, const slice_t *parts, size_t count);
/* In constant time. */
bool crypto_digests_equal(const crypto_digest_t *a, const crypto_digest_t *b);

#endif
