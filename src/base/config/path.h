/* Paths as people write them in settings, variables and arguments. */
#ifndef BASE_CONFIG_PATH_H
#define BASE_CONFIG_PATH_H

#include "base/error.h"

/*
 * Refuse, with ZJMS_ECONFIG, what was hardly meant as a file's name: a URL, HOST:PORT, "-", or a variable or quotes
 * that no shell has expanded. A path that starts with "./" is taken as it stands.
 */
zjms_err_t path_check(const char *path);

#endif
