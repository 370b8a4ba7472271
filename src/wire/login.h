/*
 * What a client that logs in needs besides VERB_LOGIN. A connection's id is public, as it is part of each message id.
 * So such a client draws a secret, derives its id from that, and shows the secret in VERB_HELLO. Any dispatcher can
 * then tell that the id is the client's own, with nothing stored.
 */
#ifndef WIRE_LOGIN_H
#define WIRE_LOGIN_H

#include "base/uid.h"

enum { LOGIN_NAME_MOST = 64, LOGIN_PASSWORD_MOST = 1024 };

/* What a user may be granted on a destination. The numbers are stored. */
typedef enum { RIGHT_SEND = 0, RIGHT_RECEIVE = 1, RIGHT_MANAGE = 2, RIGHT_COUNT } right_t;

/* The first 16 bytes of the secret's SHA-1. */
uid128_t login_connection_id(uid128_t secret);

#endif
