#include "common/foreign_name.h"

#include <stdio.h>

#include <zjms/browser.h>
#include <zjms/context.h>

#include "base/config/foreign.h"
#include "base/name.h"
#include "client/api/connection.h"

/* Such a name is usable if the destination exists already, and for a queue only the dispatcher knows that. */
static zjms_err_t try_to_use(zjms_context_t *context, const zjms_destination_t *destination)
{
    if (!zjms_destination_is_queue(destination))
        return scope_check_topic(&zjms_context_connection(context)->scope,
                                 slice_of(zjms_destination_text(destination)));
    zjms_browser_t *browser = NULL;
    zjms_err_t err = zjms_browser_new(zjms_context_session(context), destination, NULL, &browser);
    zjms_browser_destroy(&browser);
    return err;
}

zjms_err_t foreign_name_check(const zjms_destination_t *destination)
{
    static char last_accepted[NAME_BUFFER_SIZE];
    const char *text = zjms_destination_text(destination);
    if (strcmp(text, last_accepted) == 0 || !foreign_meaning(slice_of(text)))
        return ZJMS_OK;
    zjms_context_t *context = NULL;
    zjms_err_t err = zjms_context_new(NULL, ZJMS_AUTO_ACKNOWLEDGE, &context);
    if (err == ZJMS_OK)
        err = try_to_use(context, destination);
    zjms_context_destroy(&context);
    if (err == ZJMS_EDESTINATION)
        return foreign_check(slice_of(text));
    snprintf(last_accepted, sizeof last_accepted, "%s", text);
    return ZJMS_OK;
}
