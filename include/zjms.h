/* zjms: JMS for C programs, with no central broker. Start with zjms(7). */
#ifndef ZJMS_H
#define ZJMS_H

#include <zjms/body.h>
#include <zjms/destination.h>
#include <zjms/directory.h>
#include <zjms/error.h>
#include <zjms/headers.h>
#include <zjms/message.h>
#include <zjms/properties.h>
#include <zjms/types.h>
#include <zjms/value.h>

#endif
