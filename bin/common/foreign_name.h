/* Refuses another broker's syntax in a destination that a tool only passes on, such as a reply-to. */
#ifndef COMMON_FOREIGN_NAME_H
#define COMMON_FOREIGN_NAME_H

#include <zjms/destination.h>

/* ZJMS_EDESTINATION if a program that used the destination would be refused for its name. */
zjms_err_t foreign_name_check(const zjms_destination_t *destination);

#endif
