/*
 * Redirects one shared object's calls of a function that it imports. Defining the function would redirect the whole
 * program's calls, and would do nothing when this library is loaded with dlopen.
 */
#ifndef LINK_OS_IMPORT_H
#define LINK_OS_IMPORT_H

#include <stdbool.h>

/*
 * Make the object that holds `address` call `replacement` for `name`. It returns false where no such import can be
 * written, as in a program that is linked statically with the C library.
 */
bool import_redirect(const void *address, const char *name, void *replacement);

#endif
