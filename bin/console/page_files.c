/* Serves the files of page/, which embed.sh builds into the program. */
#include "console/call.h"

#include "base/numbers.h"

typedef struct {
    const char *path;
    const unsigned char *data;
    size_t size;
} page_file_t;

#include "bin/console/page_files.inc"

static const char *content_type_of(const char *path)
{
    static const char *const types[][2] = {{".html", "text/html; charset=utf-8"},
                                           {".css", "text/css; charset=utf-8"},
                                           {".js", "text/javascript; charset=utf-8"},
                                           {".svg", "image/svg+xml"}};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (slice_is(slice_of(strrchr(path, '.')), types[i][0]))
            return types[i][1];
    return "application/octet-stream";
}

zjms_err_t get_page_file(call_t *call)
{
    const char *path = *call->tail ? call->tail : "index.html";
    for (size_t i = 0; i < COUNT_OF(PAGE_FILES); i++) {
        if (strcmp(PAGE_FILES[i].path, path) != 0)
            continue;
        call->content_type = content_type_of(path);
        buffer_append(&call->reply, PAGE_FILES[i].data, PAGE_FILES[i].size);
        return ZJMS_OK;
    }
    return error_set(ZJMS_ENOTFOUND, "there is no such page");
}
