#include "registry/subscriber_search.h"

#include "base/name.h"
#include "registry/subscriber.h"

static zjms_err_t stop_at_match(void *topic, const record_t *record)
{
    subscriber_record_t subscriber;
    bool is_match = subscriber_record_parse(record, &subscriber) && name_matches(subscriber.topic, *(slice_t *)topic);
    return is_match ? ZJMS_EEXISTS : ZJMS_OK;
}

bool subscribers_exist(const home_t *home, slice_t topic)
{
    return record_each(home, REGISTRY_SUBSCRIBERS, stop_at_match, &topic) == ZJMS_EEXISTS;
}
