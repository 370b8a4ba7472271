/* Checks a libpq connection string, and names its database without showing a password. */
#ifndef STORE_POSTGRESQL_CONNINFO_H
#define STORE_POSTGRESQL_CONNINFO_H

#include "base/error.h"

enum { CONNINFO_PLACE_SIZE = 200 };

typedef struct {
    const char *text;
    char place[CONNINFO_PLACE_SIZE]; /* for messages, such as "the database orders on db1,db2" */
} conninfo_t;

/* It loads libpq. `text` must outlive the result, and no error quotes it. */
zjms_err_t conninfo_parse(const char *text, conninfo_t *self);

#endif
