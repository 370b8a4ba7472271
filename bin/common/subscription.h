/* Opening a stored subscription as the tools do: unlike the API, they replace a different one only when told to. */
#ifndef COMMON_SUBSCRIPTION_H
#define COMMON_SUBSCRIPTION_H

#include "client/api/consumer.h"

zjms_err_t subscription_open(zjms_session_t *session, const zjms_destination_t *topic, criteria_t criteria,
                             bool may_replace, zjms_consumer_t **consumer_p);

#endif
