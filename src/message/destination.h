/* Destination handles and the canonical text of base/name.h. */
#ifndef MESSAGE_DESTINATION_H
#define MESSAGE_DESTINATION_H

#include <zjms/destination.h>

#include "base/name.h"

/* Check a text as zjms_destination_new does, allowing wildcards in a topic, and write its canonical form. */
zjms_err_t destination_parse(const char *text, char canonical[NAME_BUFFER_SIZE]);
/* Check a canonical text likewise and make a handle for it. */
zjms_err_t destination_new(slice_t canonical, zjms_destination_t **self_p);
/* The canonical text, followed by a NUL; absent for NULL. */
slice_t destination_slice(const zjms_destination_t *self);

#endif
