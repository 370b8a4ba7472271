#include "common/factory.h"

#include "client/util/factory.h"
#include "common/tool.h"

zjms_err_t factory_open(settings_reader_t reader, zjms_factory_t **factory_p)
{
    const settings_t *settings;
    zjms_err_t err = settings_load_for(reader, &settings);
    if (err != ZJMS_OK)
        return err;
    if (settings_mistake(settings))
        tool_say("warning: ignoring a bad setting, which will stop a dispatcher from starting: %s",
                 settings_mistake(settings));
    err = factory_new(settings, factory_p);
    settings_destroy(&settings);
    return err;
}
