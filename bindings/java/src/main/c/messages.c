/* The native methods of producers, consumers and browsers. A message crosses once, in its encoded form. */
#include "bridge.h"

/* The kinds of org.zjms.Subscription. */
enum { KIND_PLAIN, KIND_DURABLE, KIND_SHARED, KIND_SHARED_DURABLE };
/* As Envelope.CAPACITY. */
enum { ENVELOPE_CAPACITY = 512 };

NATIVE(void, checkPropertyName, jbyteArray name_array)
{
    BYTES(name, name_array);
    zjms_message_t *message = NULL;
    if (!FAILED() && check(env, zjms_message_new(&message)))
        check(env, zjms_message_set_property(message, name.data, zjms_null()));
    zjms_message_destroy(&message);
}

NATIVE(jlong, producerNew, jlong session, jbyteArray text)
{
    DESTINATION(destination, text);
    zjms_producer_t *producer = NULL;
    if (!FAILED())
        check(env, zjms_producer_new(pointer_of(session), destination, &producer));
    return handle_of(producer);
}

NATIVE_CALL(producerClose, zjms_producer_close)
NATIVE_DESTROY(producerDestroy, producer)

static zjms_message_t *decode(JNIEnv *env, jbyteArray content, jint size)
{
    /* One call into the JVM to copy a small message costs less than two to pin it. */
    jbyte small[SMALL_MESSAGE_SIZE];
    bool is_small = size <= SMALL_MESSAGE_SIZE;
    if (is_small)
        (*env)->GetByteArrayRegion(env, content, 0, size, small);
    void *data = is_small ? small : (*env)->GetPrimitiveArrayCritical(env, content, NULL);
    if (!data)
        return NULL;
    zjms_message_t *message = NULL;
    zjms_err_t err = zjms_message_decode(data, (size_t)size, &message);
    if (!is_small)
        (*env)->ReleasePrimitiveArrayCritical(env, content, data, JNI_ABORT);
    /* To Java, a name or a value that is refused makes a message that is badly formed. */
    check(env, err == ZJMS_EINVAL ? ZJMS_EFORMAT : err);
    return message;
}

/* The envelope takes the place of the content, so that no allocation can fail once the message is sent. */
NATIVE(void, producerSend, jlong producer, jbyteArray text, jbyteArray content, jint size, jint mode, jint priority,
       jlong ttl_ms, jlong delay_ms, jlong callback)
{
    DESTINATION(destination, text);
    zjms_message_t *message = text && !destination ? NULL : decode(env, content, size);
    zjms_send_options_t *options = message ? thread_send_options(env) : NULL;
    bool is_sent =
        options && check(env, zjms_send_options_set_destination(options, destination)) &&
        check(env, zjms_send_options_set_delivery_mode(options, (zjms_delivery_mode_t)mode)) &&
        check(env, zjms_send_options_set_priority(options, priority)) &&
        check(env, zjms_send_options_set_time_to_live(options, ttl_ms)) &&
        check(env, zjms_send_options_set_delivery_delay(options, delay_ms)) &&
        check(env, zjms_send_options_set_completion(options, callback ? on_completion : NULL, pointer_of(callback))) &&
        check(env, zjms_producer_send_with(pointer_of(producer), message, options));
    jbyte envelope[ENVELOPE_CAPACITY];
    size_t envelope_size;
    if (is_sent &&
        zjms_message_encode(message, ZJMS_ENCODE_ENVELOPE, envelope, sizeof envelope, &envelope_size) == ZJMS_OK)
        (*env)->SetByteArrayRegion(env, content, 0, (jsize)envelope_size, envelope);
    zjms_message_destroy(&message);
}

static zjms_err_t subscribe(zjms_session_t *session, jint kind, const zjms_destination_t *destination, const char *name,
                            const char *selector, bool no_local, zjms_consumer_t **consumer_p)
{
    switch (kind) {
    case KIND_DURABLE:
        return zjms_consumer_new_durable(session, destination, name, selector, no_local, consumer_p);
    case KIND_SHARED:
        return zjms_consumer_new_shared(session, destination, name, selector, consumer_p);
    case KIND_SHARED_DURABLE:
        return zjms_consumer_new_shared_durable(session, destination, name, selector, consumer_p);
    default:
        return (no_local ? zjms_consumer_new_no_local : zjms_consumer_new)(session, destination, selector, consumer_p);
    }
}

NATIVE(jlong, consumerNew, jlong session, jint kind, jbyteArray text, jbyteArray name_array, jbyteArray selector_array,
       jboolean no_local)
{
    DESTINATION(destination, text);
    BYTES(name, name_array);
    BYTES(selector, selector_array);
    zjms_consumer_t *consumer = NULL;
    if (!FAILED())
        check(env, subscribe(pointer_of(session), kind, destination, name.data, selector.data, no_local, &consumer));
    return handle_of(consumer);
}

/* A message is acknowledged only once Java has it, so one that does not fit in the heap is not lost. */
NATIVE(jbyteArray, consumerReceive, jlong handle, jlong timeout_ms, jboolean is_deferred)
{
    zjms_consumer_t *consumer = pointer_of(handle);
    zjms_message_t *message;
    zjms_err_t err = zjms_consumer_receive_deferred(consumer, timeout_ms, &message);
    if (err == ZJMS_ETIMEDOUT || !check(env, err))
        return NULL;
    jbyteArray encoded = array_of_message(env, message, ZJMS_ENCODE_ALL);
    zjms_message_destroy(&message);
    if (!encoded)
        zjms_consumer_settle(consumer, false);
    else if (!is_deferred)
        check(env, zjms_consumer_settle(consumer, true));
    return encoded;
}

NATIVE(void, consumerSettle, jlong consumer, jboolean is_handled)
{
    check(env, zjms_consumer_settle(pointer_of(consumer), is_handled));
}

NATIVE(void, consumerSetListener, jlong consumer, jlong callback)
{
    check(env, zjms_consumer_set_listener(pointer_of(consumer), callback ? on_message : NULL, pointer_of(callback)));
}

NATIVE_CALL(consumerWake, zjms_consumer_wake)
NATIVE_CALL(consumerClose, zjms_consumer_close)
NATIVE_DESTROY(consumerDestroy, consumer)

NATIVE(jlong, browserNew, jlong session, jbyteArray text, jbyteArray selector_array)
{
    DESTINATION(queue, text);
    BYTES(selector, selector_array);
    zjms_browser_t *browser = NULL;
    if (!FAILED())
        check(env, zjms_browser_new(pointer_of(session), queue, selector.data, &browser));
    return handle_of(browser);
}

NATIVE(jbyteArray, browserNext, jlong browser)
{
    zjms_message_t *message;
    zjms_err_t err = zjms_browser_next(pointer_of(browser), &message);
    if (err == ZJMS_EEOF || !check(env, err))
        return NULL;
    jbyteArray encoded = array_of_message(env, message, ZJMS_ENCODE_ALL);
    zjms_message_destroy(&message);
    return encoded;
}

NATIVE_DESTROY(browserDestroy, browser)
