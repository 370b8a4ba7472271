#include "dispatcher/access/server_key.h"

#include <zmq.h>

#include "dispatcher/access/crypto.h"

zjms_err_t server_key_derive(const char *key_file, uid128_t stored_secret, curve_key_t *key)
{
    curve_key_t cluster_key = {0};
    zjms_err_t err = crypto_start("client_listen");
    if (err == ZJMS_OK && key_file)
        err = curve_key_load(key_file, &cluster_key);
    if (err != ZJMS_OK)
        return err;
    const slice_t purpose = slice_of("zjms client port");
    crypto_digest_t secret =
        crypto_digest(key_file ? slice_of(cluster_key.secret_text) : uid_slice(&stored_secret), &purpose, 1);
    zmq_z85_encode(key->secret_text, secret.bytes, sizeof secret.bytes);
    explicit_bzero(&secret, sizeof secret);
    curve_key_wipe(&cluster_key);
    if (zmq_curve_public(key->public_text, key->secret_text) != 0)
        return error_set(ZJMS_EUNSUPPORTED, "client_listen needs a libzmq that was built with CURVE");
    return ZJMS_OK;
}
