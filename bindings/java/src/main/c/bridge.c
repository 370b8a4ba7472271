/* Moving bytes, errors and callbacks between C and Java. */
#include "bridge.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { THREAD_NAME_SIZE = 16 };

static JavaVM *vm;
static pthread_key_t attachment, send_options;
static jclass callbacks, out_of_memory;
static jmethodID failure_method, message_method, completion_method, exception_method, accept_method;

static void detach(void *unused __attribute__((unused)))
{
    (*vm)->DetachCurrentThread(vm);
}

static void destroy_options(void *user)
{
    zjms_send_options_t *options = user;
    zjms_send_options_destroy(&options);
}

static bool keep_class(JNIEnv *env, const char *name, jclass *class_p)
{
    jclass found = (*env)->FindClass(env, name);
    *class_p = found ? (*env)->NewGlobalRef(env, found) : NULL;
    return *class_p != NULL;
}

static bool find_callback(JNIEnv *env, const char *name, const char *signature, jmethodID *method_p)
{
    *method_p = (*env)->GetStaticMethodID(env, callbacks, name, signature);
    return *method_p != NULL;
}

JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM *loader, void *reserved __attribute__((unused)))
{
    JNIEnv *env;
    jclass consumer;
    vm = loader;
    bool is_ready = (*vm)->GetEnv(vm, (void **)&env, JNI_VERSION_10) == JNI_OK &&
                    keep_class(env, "org/zjms/Callbacks", &callbacks) &&
                    keep_class(env, "java/lang/OutOfMemoryError", &out_of_memory) &&
                    keep_class(env, "java/util/function/Consumer", &consumer) &&
                    find_callback(env, "failure", "(I[B)Ljava/lang/Throwable;", &failure_method) &&
                    find_callback(env, "onMessage", "(J[B)Z", &message_method) &&
                    find_callback(env, "onCompletion", "(J[BI[B)V", &completion_method) &&
                    find_callback(env, "onException", "(JI[B)V", &exception_method) &&
                    pthread_key_create(&attachment, detach) == 0 &&
                    pthread_key_create(&send_options, destroy_options) == 0;
    accept_method = is_ready ? (*env)->GetMethodID(env, consumer, "accept", "(Ljava/lang/Object;)V") : NULL;
    return accept_method ? JNI_VERSION_10 : JNI_ERR;
}

void throw_failure(JNIEnv *env, zjms_err_t err)
{
    jbyteArray detail = array_of_text(env, zjms_error_detail());
    if (!detail)
        return;
    jthrowable failure = (*env)->CallStaticObjectMethod(env, callbacks, failure_method, (jint)err, detail);
    if (!FAILED())
        (*env)->Throw(env, failure);
}

zjms_send_options_t *thread_send_options(JNIEnv *env)
{
    zjms_send_options_t *options = pthread_getspecific(send_options);
    if (!options && check(env, zjms_send_options_new(&options)))
        pthread_setspecific(send_options, options);
    return options;
}

static void *allocate(JNIEnv *env, size_t size)
{
    void *memory = malloc(size);
    if (!memory)
        (*env)->ThrowNew(env, out_of_memory, "zjms ran out of native memory");
    return memory;
}

bytes_t bytes_copy(JNIEnv *env, jbyteArray array)
{
    if (!array || FAILED())
        return (bytes_t){0};
    jsize size = (*env)->GetArrayLength(env, array);
    char *data = allocate(env, (size_t)size + 1);
    if (!data)
        return (bytes_t){0};
    (*env)->GetByteArrayRegion(env, array, 0, size, (jbyte *)data);
    data[size] = '\0';
    return (bytes_t){data, (size_t)size};
}

void bytes_free(bytes_t *self)
{
    free(self->data);
}

zjms_destination_t *destination_copy(JNIEnv *env, jbyteArray text)
{
    BYTES(bytes, text);
    zjms_destination_t *destination = NULL;
    if (bytes.data)
        check(env, zjms_destination_new(bytes.data, &destination));
    return destination;
}

const char **list_texts(JNIEnv *env, const bytes_t *bytes)
{
    /* Even an empty text takes a byte. */
    const char **list = FAILED() ? NULL : (const char **)allocate(env, (bytes->size + 2) * sizeof *list);
    if (!list)
        return NULL;
    size_t count = 0;
    for (size_t at = 0; at < bytes->size; at += strlen(bytes->data + at) + 1)
        list[count++] = bytes->data + at;
    list[count] = list[count + 1] = NULL;
    return list;
}

static jbyteArray new_array(JNIEnv *env, const void *data, size_t size)
{
    jbyteArray array = (*env)->NewByteArray(env, (jsize)size);
    if (array)
        (*env)->SetByteArrayRegion(env, array, 0, (jsize)size, data);
    return array;
}

jbyteArray array_of_bytes(JNIEnv *env, const void *data, size_t size)
{
    return data && !FAILED() ? new_array(env, data, size) : NULL;
}

jbyteArray array_of_text(JNIEnv *env, const char *text)
{
    return array_of_bytes(env, text, text ? strlen(text) : 0);
}

jbyteArray array_of_message(JNIEnv *env, const zjms_message_t *message, zjms_encoding_t parts)
{
    char small[SMALL_MESSAGE_SIZE];
    size_t size;
    if (!message)
        return NULL;
    if (zjms_message_encode(message, parts, small, sizeof small, &size) == ZJMS_OK)
        return new_array(env, small, size);
    jbyteArray array = (*env)->NewByteArray(env, (jsize)size);
    void *data = array ? (*env)->GetPrimitiveArrayCritical(env, array, NULL) : NULL;
    if (!data)
        return NULL;
    zjms_message_encode(message, parts, data, size, &size);
    (*env)->ReleasePrimitiveArrayCritical(env, array, data, 0);
    return array;
}

void give_array(JNIEnv *env, jobject consumer, jbyteArray array)
{
    if (!FAILED())
        (*env)->CallVoidMethod(env, consumer, accept_method, array);
    (*env)->DeleteLocalRef(env, array);
}

/* Attach this thread of the library until it ends. NULL when the JVM refuses, as it does while it exits. */
static JNIEnv *enter_java(void)
{
    JNIEnv *env = NULL;
    if ((*vm)->GetEnv(vm, (void **)&env, JNI_VERSION_10) == JNI_OK)
        return env;
    char name[THREAD_NAME_SIZE] = "zjms";
    pthread_getname_np(pthread_self(), name, sizeof name);
    if ((*vm)->AttachCurrentThreadAsDaemon(vm, (void **)&env, &(JavaVMAttachArgs){JNI_VERSION_10, name, NULL}) !=
        JNI_OK)
        return NULL;
    pthread_setspecific(attachment, env);
    return env;
}

/* The thread never returns to Java, so nothing else would free its references. False after an exception. */
static bool leave_java(JNIEnv *env, jobject first, jobject second)
{
    bool has_failed = FAILED();
    if (has_failed)
        (*env)->ExceptionClear(env);
    if (first)
        (*env)->DeleteLocalRef(env, first);
    if (second)
        (*env)->DeleteLocalRef(env, second);
    return !has_failed;
}

zjms_err_t on_message(zjms_message_t *message, void *user)
{
    JNIEnv *env = enter_java();
    if (!env)
        return ZJMS_ERESOURCE;
    jbyteArray encoded = array_of_message(env, message, ZJMS_ENCODE_ALL);
    bool is_handled =
        encoded && (*env)->CallStaticBooleanMethod(env, callbacks, message_method, handle_of(user), encoded);
    return leave_java(env, encoded, NULL) && is_handled ? ZJMS_OK : ZJMS_ESTATE;
}

void on_completion(zjms_message_t *message, zjms_err_t err, const char *detail, void *user)
{
    JNIEnv *env = enter_java();
    if (!env)
        return;
    jbyteArray envelope = array_of_message(env, message, ZJMS_ENCODE_ENVELOPE);
    jbyteArray text = err == ZJMS_OK ? NULL : array_of_text(env, detail);
    /* The sender hears the outcome even when there was no memory for its details. */
    (*env)->ExceptionClear(env);
    (*env)->CallStaticVoidMethod(env, callbacks, completion_method, handle_of(user), envelope, (jint)err, text);
    leave_java(env, envelope, text);
}

void on_exception(zjms_err_t err, const char *detail, void *user)
{
    JNIEnv *env = enter_java();
    if (!env)
        return;
    jbyteArray text = array_of_text(env, detail);
    (*env)->ExceptionClear(env);
    (*env)->CallStaticVoidMethod(env, callbacks, exception_method, handle_of(user), (jint)err, text);
    leave_java(env, text, NULL);
}
