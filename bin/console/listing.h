/* Searches, sorts and pages rows on the server, so that the page stays quick however many there are. */
#ifndef CONSOLE_LISTING_H
#define CONSOLE_LISTING_H

#include "admin/rows.h"

/* In each, `arguments` is an object of strings. docs/console.md says what they mean. */

/* Whether a listing reads the argument. */
bool listing_takes(const char *argument);
/* The rows that the arguments select, in a new array. */
zjms_err_t listing_select(const json_t *rows, const json_t *arguments, json_t **selected_p);
/* {total, matched, offset, rows}, with one page of the selected rows. `rows` is not changed. */
zjms_err_t listing_page(const json_t *rows, const json_t *arguments, json_t **page_p);
/* `*number` stays as it is if the argument is missing. */
zjms_err_t argument_number(const json_t *arguments, const char *name, int64_t least, int64_t most, int64_t *number);

/* Tests of a queue's row. */
bool row_is_dead_letters(const json_t *row);
bool row_is_unconsumed(const json_t *row);

#endif
