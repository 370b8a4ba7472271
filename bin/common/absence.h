/* Tells the user that a tool is waiting for a dispatcher to start, so that the wait does not look like a hang. */
#ifndef COMMON_ABSENCE_H
#define COMMON_ABSENCE_H

#include <zjms/factory.h>

/* Call before a step that needs the dispatcher. It prints only on a terminal, and only when none runs. */
void absence_mention(const zjms_factory_t *factory);

#endif
