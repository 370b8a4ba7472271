/* The C end of interop_test.py, which describes the lines that it reads and prints. */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <zjms.h>

#define must(call) ((call) == ZJMS_OK ? (void)0 : errx(EXIT_FAILURE, "%s: %s", #call, zjms_error_detail()))

enum { WAIT_LIMIT_MS = 60000 };

/* Decodes in place, and adds a NUL. */
static size_t unhex(char *text)
{
    size_t size = strlen(text) / 2;
    for (size_t i = 0; i < size; i++)
        text[i] = (char)strtol((char[]){text[2 * i + 1], text[2 * i + 2], '\0'}, NULL, 16);
    text[size] = '\0';
    return size;
}

static void print_hex(const void *data, size_t size)
{
    putchar('x');
    for (size_t i = 0; i < size; i++)
        printf("%02x", ((const unsigned char *)data)[i]);
}

static zjms_value_t parse_value(zjms_type_t type, char *text)
{
    if (type == ZJMS_STRING || type == ZJMS_BYTES)
        return (zjms_value_t){.type = type, .data = text, .size = unhex(text)};
    if (type == ZJMS_FLOAT || type == ZJMS_DOUBLE)
        return (zjms_value_t){.type = type, .real = strtod(text, NULL)};
    return (zjms_value_t){.type = type, .integer = strtoll(text, NULL, 10)};
}

static void print_line(const char *what, const char *name, zjms_value_t value)
{
    printf("%s ", what);
    print_hex(name, strlen(name));
    printf(" %d ", (int)value.type);
    if (value.type == ZJMS_STRING || value.type == ZJMS_BYTES)
        print_hex(value.data, value.size);
    else if (value.type == ZJMS_FLOAT || value.type == ZJMS_DOUBLE)
        printf("%a", value.real);
    else
        printf("%" PRId64, value.type == ZJMS_NULL ? 0 : value.integer);
    putchar('\n');
}

static zjms_err_t new_message(const char *kind, zjms_value_t body, zjms_message_t **message_p)
{
    if (strcmp(kind, "text") == 0)
        return zjms_message_new_text_n(body.data, body.size, message_p);
    if (strcmp(kind, "bytes") == 0)
        return zjms_message_new_bytes(body.data, body.size, message_p);
    if (strcmp(kind, "object") == 0)
        return zjms_message_new_object(body.data, body.size, message_p);
    if (strcmp(kind, "map") == 0)
        return zjms_message_new_map(message_p);
    return strcmp(kind, "stream") == 0 ? zjms_message_new_stream(message_p) : zjms_message_new(message_p);
}

static void send_all(zjms_context_t *jms, const char *queue)
{
    zjms_message_t *message = NULL;
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, stdin) > 0;) {
        char *rest = line;
        const char *what = strsep(&rest, " ");
        char *name = strsep(&rest, " ");
        zjms_type_t type = (zjms_type_t)strtol(strsep(&rest, " "), NULL, 10);
        zjms_value_t value = parse_value(type, strsep(&rest, "\n"));
        unhex(name);
        if (strcmp(what, "message") == 0) {
            must(new_message(name, value, &message));
        } else if (strcmp(what, "property") == 0) {
            must(zjms_message_set_property(message, name, value));
        } else if (strcmp(what, "entry") == 0) {
            must(zjms_message_set_entry(message, name, value));
        } else if (strcmp(what, "field") == 0) {
            must(zjms_message_write(message, value));
        } else {
            must(zjms_context_send(jms, queue, message));
            zjms_message_destroy(&message);
        }
    }
    free(line);
}

static void print_message(zjms_message_t *message)
{
    static const char *const KINDS[] = {"none", "text", "bytes", "map", "stream", "object"};
    zjms_body_kind_t kind = zjms_message_kind(message);
    zjms_value_t value = zjms_null();
    const char *name = NULL;
    if (kind == ZJMS_BODY_TEXT || kind == ZJMS_BODY_OBJECT) {
        must(zjms_message_get_body(message, kind, &value));
    } else if (kind == ZJMS_BODY_BYTES) {
        value.type = ZJMS_BYTES;
        must(zjms_message_get_bytes(message, &value.data, &value.size));
    }
    print_line("message", KINDS[kind], value);
    for (size_t i = 0; zjms_message_get_property_at(message, i, &name, &value) == ZJMS_OK; i++)
        print_line("property", name, value);
    for (size_t i = 0; zjms_message_get_entry_at(message, i, &name, &value) == ZJMS_OK; i++)
        print_line("entry", name, value);
    while (kind == ZJMS_BODY_STREAM && zjms_message_read(message, ZJMS_ANY, &value) == ZJMS_OK)
        print_line("field", "", value);
    print_line("end", "", zjms_null());
}

static void print_all(zjms_context_t *jms, const char *queue, long count)
{
    zjms_consumer_t *consumer = NULL;
    must(zjms_context_new_consumer(jms, queue, NULL, &consumer));
    while (count-- > 0) {
        zjms_message_t *message = NULL;
        must(zjms_consumer_receive(consumer, WAIT_LIMIT_MS, &message));
        print_message(message);
        zjms_message_destroy(&message);
    }
    zjms_consumer_destroy(&consumer);
}

int main(int argc, char **argv)
{
    zjms_context_t *jms = NULL;
    must(zjms_context_new(NULL, ZJMS_AUTO_ACKNOWLEDGE, &jms));
    if (argc > 2)
        print_all(jms, argv[1], strtol(argv[2], NULL, 10));
    else
        send_all(jms, argv[1]);
    must(zjms_context_close(jms));
    zjms_context_destroy(&jms);
    return EXIT_SUCCESS;
}
