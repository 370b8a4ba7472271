/*
 * What a home shows while its dispatcher is a standby. It has no dispatcher.sock then, so programs wait as they do for
 * a dispatcher that is starting. Whoever connects to standby.sock reads the rows of `status`, until the socket closes.
 */
#ifndef REGISTRY_STANDBY_H
#define REGISTRY_STANDBY_H

#include "registry/home.h"

#define HOME_STANDBY_SOCKET "standby.sock"

/*
 * Gives a socket that does not block, and tells publishers that this home does not know the stored subscriptions. They
 * know them again once an active dispatcher has rewritten the registry.
 */
zjms_err_t standby_listen(const home_t *home, int *fd_p);
void standby_close(const home_t *home, int fd);

bool home_has_standby(const home_t *home);
/* Sets the error detail, and returns ZJMS_ENODISPATCHER. */
zjms_err_t standby_explain(const home_t *home);
/* Append the standby's rows. ZJMS_ENODISPATCHER if there is none, or it does not answer. */
zjms_err_t standby_ask_status(const home_t *home, buffer_t *rows);

#endif
