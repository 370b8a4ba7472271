#include "common/subscription.h"

#include <errno.h>

zjms_err_t subscription_open(zjms_session_t *session, const zjms_destination_t *topic, criteria_t criteria,
                             bool may_replace, zjms_consumer_t **consumer_p)
{
    criteria.intent = may_replace ? INTENT_REPLACE_ANY : INTENT_KEEP;
    zjms_err_t err = consumer_open(session, topic, criteria, consumer_p);
    if (err == ZJMS_EEXISTS && !may_replace)
        return error_set(
            err, "%s; use its existing topic and options, or run %s with --replace to discard it and its messages",
            zjms_error_detail(), program_invocation_short_name);
    return err;
}
