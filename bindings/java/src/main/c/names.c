/* The native methods of the directory. */
#include <stdlib.h>

#include "bridge.h"

NATIVE(jlong, directoryNew, jlong factory, jbyteArray entries_array)
{
    BYTES(entries, entries_array);
    const char **list = list_texts(env, &entries);
    zjms_directory_t *directory = NULL;
    if (list)
        check(env, zjms_directory_new_with(pointer_of(factory), NULL, list, &directory));
    free((void *)list);
    return handle_of(directory);
}

NATIVE_DESTROY(directoryDestroy, directory)

NATIVE(jbyteArray, directoryLookupDestination, jlong directory, jbyteArray name_array)
{
    BYTES(name, name_array);
    DESTINATION(found, NULL);
    if (!FAILED())
        check(env, zjms_directory_lookup_destination(pointer_of(directory), name.data, &found));
    return array_of_text(env, zjms_destination_text(found));
}

NATIVE(jlong, directoryLookupFactory, jlong directory, jbyteArray name_array)
{
    BYTES(name, name_array);
    zjms_factory_t *factory = NULL;
    if (!FAILED())
        check(env, zjms_directory_lookup_factory(pointer_of(directory), name.data, &factory));
    return handle_of(factory);
}

NATIVE(void, directoryBindDestination, jlong directory, jbyteArray name_array, jbyteArray text, jboolean replaces)
{
    BYTES(name, name_array);
    DESTINATION(destination, text);
    if (!FAILED())
        check(env, (replaces ? zjms_directory_rebind_destination
                             : zjms_directory_bind_destination)(pointer_of(directory), name.data, destination));
}

NATIVE(void, directoryBindFactory, jlong directory, jbyteArray name_array, jbyteArray path_array, jboolean replaces)
{
    BYTES(name, name_array);
    BYTES(path, path_array);
    if (!FAILED())
        check(env, (replaces ? zjms_directory_rebind_factory : zjms_directory_bind_factory)(pointer_of(directory),
                                                                                            name.data, path.data));
}

NATIVE(void, directoryUnbind, jlong directory, jbyteArray name_array)
{
    BYTES(name, name_array);
    if (!FAILED())
        check(env, zjms_directory_unbind(pointer_of(directory), name.data));
}

typedef struct {
    JNIEnv *env;
    jobject consumer;
} listing_t;

static void give_binding(const char *name, zjms_binding_kind_t kind __attribute__((unused)), const char *target,
                         zjms_binding_source_t source __attribute__((unused)), void *user)
{
    const listing_t *listing = user;
    JNIEnv *env = listing->env;
    give_array(env, listing->consumer, array_of_text(env, name));
    give_array(env, listing->consumer, array_of_text(env, target));
}

NATIVE(void, directoryList, jlong directory, jbyteArray prefix_array, jobject consumer)
{
    BYTES(prefix, prefix_array);
    if (!FAILED())
        check(env, zjms_directory_list(pointer_of(directory), prefix.data, give_binding, &(listing_t){env, consumer}));
}
