/*
 * The files that hold delivery logs (wire/delivery_log.h). A name is a plain file name that does not start with a dot.
 */
#ifndef REGISTRY_DELIVERY_LOG_FILE_H
#define REGISTRY_DELIVERY_LOG_FILE_H

#include "registry/home.h"
#include "wire/delivery_log.h"

/* A new, zeroed file with all its space allocated. It takes the place of any of that name. */
zjms_err_t delivery_log_file_create(const home_t *home, const char *name, delivery_log_t **delivery_log_p);
/* ZJMS_ENOTFOUND when it is gone; ZJMS_ECORRUPT when it is too short. List them by home_each_file(HOME_DELIVERY_LOGS).
 */
zjms_err_t delivery_log_file_map(const home_t *home, const char *name, delivery_log_t **delivery_log_p);
void delivery_log_file_unmap(delivery_log_t **delivery_log_p);
/* Map `size` bytes of the extension in place of the present mapping, which a failure leaves. With 0, only unmap. */
zjms_err_t delivery_log_file_extend(const home_t *home, const char *name, size_t size, bool may_grow,
                                    delivery_log_extension_t *extension);
/* A process that has it mapped may go on using it. */
void delivery_log_file_remove(const home_t *home, const char *name);

#endif
