/* A missing dispatcher is waited for, since it may be starting. To a person, that wait must not look like a hang. */
#ifndef COMMON_ABSENCE_H
#define COMMON_ABSENCE_H

#include <zjms/factory.h>

/* Call before a step that needs the dispatcher. It prints only on a terminal, and only when none runs. */
void absence_mention(const zjms_factory_t *factory);

#endif
