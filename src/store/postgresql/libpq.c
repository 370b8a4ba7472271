#include "store/postgresql/libpq.h"

#include <dlfcn.h>
#include <stdbool.h>

libpq_t pq;

static void *find(void *library, const char *name, bool *is_complete)
{
    void *function = *is_complete ? dlsym(library, name) : NULL;
    *is_complete = function != NULL;
    return function;
}

zjms_err_t libpq_load(void)
{
    static bool is_loaded;
    if (is_loaded)
        return ZJMS_OK;
    void *library = dlopen("libpq.so.5", RTLD_LAZY | RTLD_LOCAL);
    is_loaded = library != NULL;
#define LIBPQ_FIND(name) *(void **)&pq.name = find(library, "PQ" #name, &is_loaded);
    LIBPQ_FUNCTIONS(LIBPQ_FIND)
    if (!is_loaded)
        return error_set(ZJMS_ECONFIG, "store: PostgreSQL needs libpq 14 or later, which is libpq5 on Debian: %s",
                         dlerror());
    return ZJMS_OK;
}
