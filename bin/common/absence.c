#include "common/absence.h"

#include <unistd.h>

#include "client/util/factory.h"
#include "common/tool.h"
#include "registry/lock.h"

void absence_mention(const zjms_factory_t *factory)
{
    home_t *home;
    if (!isatty(STDERR_FILENO) || factory_settings(factory)->url[0] ||
        factory_settings(factory)->connect_timeout_ms == ZJMS_NO_WAIT ||
        home_open(zjms_factory_home(factory), &home) != ZJMS_OK)
        return;
    if (!dispatcher_is_running(home))
        tool_say("waiting for a dispatcher in %s; 'zjms-dispatcher --detach' starts one", home->path);
    home_destroy(&home);
}
