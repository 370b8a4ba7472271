/* The checks that the rules are made of. Each refuses with a sentence that names the missing right. */
#ifndef DISPATCHER_ACCESS_RIGHTS_H
#define DISPATCHER_ACCESS_RIGHTS_H

#include "dispatcher/access/state.h"
#include "wire/batch.h"

/* See access_allows. */
bool rights_allow(const login_t *login, right_t right, slice_t destination);
/* It also checks the name, in which a right to receive or manage allows wildcards. */
zjms_err_t rights_check(const login_t *login, right_t right, slice_t destination);
zjms_err_t rights_check_system(const login_t *login, const char *action);
/* For what concerns no destination, but is closed to a new user. */
zjms_err_t rights_check_any(const login_t *login);
/* A user who held the client id of another's subscriptions would keep that one from them. */
zjms_err_t rights_check_client_id(const login_t *login, slice_t client_id);
/* Check a batch's destination, origin and messages. */
zjms_err_t rights_check_batch(login_t *login, const batch_t *batch);

#endif
