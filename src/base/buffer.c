#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"

bool buffer_grow(buffer_t *self, size_t extra)
{
    size_t capacity = MAX(MAX(self->size + extra, self->capacity + self->capacity / 2), 128);
    char *data = extra > SIZE_MAX / 2 ? NULL : realloc(self->data, capacity);
    if (!data) {
        self->failed = true;
        return false;
    }
    self->data = data;
    self->capacity = capacity;
    return true;
}

void buffer_free(buffer_t *self)
{
    free(self->data);
    *self = (buffer_t){0};
}

void buffer_printf(buffer_t *self, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (size < 0 || !buffer_reserve(self, (size_t)size + 1)) {
        self->failed = true;
        return;
    }
    va_start(arguments, format);
    vsnprintf(self->data + self->size, (size_t)size + 1, format, arguments);
    va_end(arguments);
    self->size += (size_t)size;
}
