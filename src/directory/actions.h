/* The admin commands that change the directory. Like the catalog, this code does no I/O. */
#ifndef DIRECTORY_ACTIONS_H
#define DIRECTORY_ACTIONS_H

#include "directory/catalog.h"

/* These two involve the other hosts, so the actor handles them. */
#define ACTION_SHARE "group.share"
#define ACTION_RETIRE "peer.retire"

/*
 *   bind            name destination [replace]
 *   unbind          name
 *   factory.create  name [settings] [replace]      `settings` is a file's absolute path
 *   factory.delete  name
 *   topic.create    name
 *   topic.delete    name
 */
bool directory_has_action(slice_t action);
/* `arguments` is a packed map, which comes from a client and may be malformed. A failure changes nothing. */
zjms_err_t directory_act(catalog_t *catalog, slice_t action, slice_t arguments);
/* If the action deletes something, say what kind of thing and read its name. Otherwise return NULL. */
const char *directory_deletes(slice_t action, slice_t arguments, slice_t *name);
/* Read the `host` of ACTION_RETIRE. */
zjms_err_t directory_scan_host(slice_t arguments, slice_t *host);

#endif
