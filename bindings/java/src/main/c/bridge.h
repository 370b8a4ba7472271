/*
 * What the native methods of org.zjms.Native share. Java keeps each handle alive for the length of a call, and gives
 * every text as UTF-8 with a NUL at its end.
 */
#ifndef JAVA_BRIDGE_H
#define JAVA_BRIDGE_H

#include <jni.h>
#include <zjms.h>

/* Declare and begin a static native method. Its parameters follow the name. */
#define NATIVE(result, name, ...)                                                             \
    JNIEXPORT result JNICALL Java_org_zjms_Native_##name(JNIEnv *, jclass, __VA_ARGS__);      \
    JNIEXPORT result JNICALL Java_org_zjms_Native_##name(JNIEnv *env __attribute__((unused)), \
                                                         jclass owner __attribute__((unused)), __VA_ARGS__)

/* A method that only calls `function` on its handle. */
#define NATIVE_CALL(name, function)               \
    NATIVE(void, name, jlong handle)              \
    {                                             \
        check(env, function(pointer_of(handle))); \
    }

#define NATIVE_DESTROY(name, kind)                  \
    NATIVE(void, name, jlong handle)                \
    {                                               \
        zjms_##kind##_t *self = pointer_of(handle); \
        zjms_##kind##_destroy(&self);               \
    }

static inline void *pointer_of(jlong handle)
{
    return (void *)(intptr_t)handle; // NOLINT(performance-no-int-to-ptr): Java has no other way to keep one
}

static inline jlong handle_of(const void *pointer)
{
    return (jlong)(intptr_t)pointer;
}

/* The most that is moved through the stack. */
enum { SMALL_MESSAGE_SIZE = 4096 };

/* Throw this thread's last failure. Its detail is read here, before a virtual thread can move. */
void throw_failure(JNIEnv *env, zjms_err_t err);

/* True for ZJMS_OK. Otherwise an exception is pending. */
static inline bool check(JNIEnv *env, zjms_err_t err)
{
    if (err != ZJMS_OK)
        throw_failure(env, err);
    return err == ZJMS_OK;
}

/* Options that this thread reuses for each send, until it ends. NULL after an exception. */
zjms_send_options_t *thread_send_options(JNIEnv *env);

/* A copy of a Java array, which is freed at the end of its block. */
typedef struct {
    char *data; /* NULL for a null array, or when an exception is pending */
    size_t size;
} bytes_t;

bytes_t bytes_copy(JNIEnv *env, jbyteArray array);
void bytes_free(bytes_t *self);
#define BYTES(name, array) __attribute__((cleanup(bytes_free))) bytes_t name = bytes_copy(env, array)

/* Whether an exception is pending, as it is when an argument could not be copied. */
#define FAILED() ((*env)->ExceptionCheck(env))

/* A destination that is destroyed at the end of its block. It is NULL for a null text, or after an exception. */
zjms_destination_t *destination_copy(JNIEnv *env, jbyteArray text);
// NOLINTBEGIN(bugprone-macro-parentheses): it is a declaration
#define DESTINATION(name, text) \
    __attribute__((cleanup(zjms_destination_destroy))) zjms_destination_t *name = destination_copy(env, text)
// NOLINTEND(bugprone-macro-parentheses)

/* The texts that lie end to end in `bytes`, and then NULL. The caller frees the list. NULL after an exception. */
const char **list_texts(JNIEnv *env, const bytes_t *bytes);

/* These give NULL for NULL, or with an exception pending. */
jbyteArray array_of_bytes(JNIEnv *env, const void *data, size_t size);
jbyteArray array_of_text(JNIEnv *env, const char *text);
jbyteArray array_of_message(JNIEnv *env, const zjms_message_t *message, zjms_encoding_t parts);
/* Pass an array to a Consumer<byte[]>, and let go of it. Nothing happens while an exception is pending. */
void give_array(JNIEnv *env, jobject consumer, jbyteArray array);

/* The library's callbacks. `user` is the number under which org.zjms.Callbacks has the receiver. */
zjms_err_t on_message(zjms_message_t *message, void *user);
void on_completion(zjms_message_t *message, zjms_err_t err, const char *detail, void *user);
void on_exception(zjms_err_t err, const char *detail, void *user);

#endif
