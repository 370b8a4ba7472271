/* zjms: JMS for C programs, with no central broker. Start with zjms(7). */
#ifndef ZJMS_H
#define ZJMS_H

#include <zjms/directory.h>
#include <zjms/error.h>
#include <zjms/types.h>

#endif
