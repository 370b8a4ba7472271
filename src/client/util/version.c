/* The public calls that name the provider and give its version. */
#include <zjms/version.h>

#include <stdlib.h>

#include "config.h"

const char *zjms_provider_name(void)
{
    return "zjms";
}

const char *zjms_version(void)
{
    return PACKAGE_VERSION;
}

static void take_number(const char **text_p, int *number_p)
{
    char *end;
    long number = strtol(*text_p, &end, 10);
    *text_p = *end == '.' ? end + 1 : end;
    if (number_p)
        *number_p = (int)number;
}

void zjms_version_numbers(int *major_p, int *minor_p, int *patch_p)
{
    const char *text = zjms_version();
    take_number(&text, major_p);
    take_number(&text, minor_p);
    take_number(&text, patch_p);
}

const char *zjms_jms_version(void)
{
    return "3.1";
}

void zjms_jms_version_numbers(int *major_p, int *minor_p)
{
    const char *text = zjms_jms_version();
    take_number(&text, major_p);
    take_number(&text, minor_p);
}

const char *const *zjms_jmsx_property_names(void)
{
    static const char *const names[] = {"JMSXDeliveryCount", "JMSXGroupID", "JMSXGroupSeq", "JMSXUserID", NULL};
    return names;
}
