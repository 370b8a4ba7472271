#include "wire/login.h"

#include <czmq.h>

uid128_t login_connection_id(uid128_t secret)
{
    uid128_t id;
    zdigest_t *digest = zdigest_new();
    zdigest_update(digest, secret.bytes, UID_SIZE);
    memcpy(id.bytes, zdigest_data(digest), UID_SIZE);
    zdigest_destroy(&digest);
    return id;
}
