/** Which provider this is, and which JMS it offers. */
#ifndef ZJMS_VERSION_H
#define ZJMS_VERSION_H

#include <zjms/types.h>

/**
 * Name the provider.
 * @return "zjms".
 * @jms ConnectionMetaData.getJMSProviderName()
 */
ZJMS_API const char *zjms_provider_name(void);

/**
 * Give the version of the library that is running.
 * @return Text such as "1.1.0", which lasts for ever.
 * @jms ConnectionMetaData.getProviderVersion()
 */
ZJMS_API const char *zjms_version(void);

/**
 * Give the version of the library that is running, as numbers.
 * @param major_p  Receives the first number; may be NULL.
 * @param minor_p  Receives the second number; may be NULL.
 * @param patch_p  Receives the third number; may be NULL.
 * @jms ConnectionMetaData.getProviderMajorVersion(), getProviderMinorVersion()
 */
ZJMS_API void zjms_version_numbers(int *major_p, int *minor_p, int *patch_p);

/**
 * Give the version of JMS that the library offers.
 * @return "3.1": Jakarta Messaging 3.1, which includes JMS 1.1 and 2.0.
 * @jms ConnectionMetaData.getJMSVersion()
 */
ZJMS_API const char *zjms_jms_version(void);

/**
 * Give the version of JMS that the library offers, as numbers.
 * @param major_p  Receives the first number; may be NULL.
 * @param minor_p  Receives the second number; may be NULL.
 * @jms ConnectionMetaData.getJMSMajorVersion(), getJMSMinorVersion()
 */
ZJMS_API void zjms_jms_version_numbers(int *major_p, int *minor_p);

/**
 * List the JMSX properties that are supported.
 * @return A static array of their names, ending with NULL.
 * @jms ConnectionMetaData.getJMSXPropertyNames()
 */
ZJMS_API const char *const *zjms_jmsx_property_names(void);

#endif
