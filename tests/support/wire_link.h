/*
 * A client that speaks zjms-protocol(7) by hand, to send what libzjms never would. Commands and results are written as
 * JSON, with single quotes for double ones, and with a bin as the text "bin:" followed by hexadecimal digits.
 * Everything here lasts as long as the test.
 */
#ifndef SUPPORT_WIRE_LINK_H
#define SUPPORT_WIRE_LINK_H

#include <jansson.h>

#include "base/uid.h"
#include "support/home.h"

typedef struct {
    void *socket;
    void *monitor;
    bool is_closed;
    uid128_t secret;
    uid128_t id;
    uint64_t last_request;
    uint64_t last_sequence;
    json_t *commands; /* all that have come and have not been taken */
    json_t *results;  /* of the last reply; after an error, the sentence */
} wire_link_t;

/* To the home's own socket, after HELLO. */
wire_link_t *wire_open_local(const test_home_t *home);
/* These send nothing. `server_key` is in hexadecimal. */
wire_link_t *wire_dial_local(const test_home_t *home);
wire_link_t *wire_dial(int port, const char *server_key);
/* `configure` sets options of the ZeroMQ socket before it connects. */
wire_link_t *wire_dial_with(int port, const char *server_key, void (*configure)(void *socket));
void wire_close(wire_link_t *self);
/* With the link's secret. `client_id` may be NULL. */
zjms_err_t wire_hello(wire_link_t *self, const char *client_id);

void wire_send_frame(wire_link_t *self, slice_t frame, bool has_more_parts);
/* `fields` are JSON values with commas between. */
void wire_pack(buffer_t *out, unsigned verb, uint64_t request, const char *fields);
void wire_tell(wire_link_t *self, unsigned verb, uint64_t request, const char *fields);
zjms_err_t wire_await_reply(wire_link_t *self, uint64_t request);
/* A format of one space stands for no fields. */
zjms_err_t wire_ask(wire_link_t *self, unsigned verb, const char *format, ...) __attribute__((format(printf, 3, 4)));
/* Wait for a command that is no reply, and give its fields. */
json_t *wire_await(wire_link_t *self, unsigned verb);
/* Whether the dispatcher has ended the link. It discards what has not been read. */
bool wire_is_closed(wire_link_t *self);

/* A value as compact JSON, which wire_pack can read. */
const char *wire_text(const json_t *value);
const char *wire_bin(slice_t bytes);
/* The link's next persistent batch, of one message such as "[1, 'text']". */
const char *wire_batch(wire_link_t *self, const char *destination, const char *message);

#endif
