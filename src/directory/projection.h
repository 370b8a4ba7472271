/* Copies the catalog into the registry, where clients read it. Where the two differ, the catalog is right. */
#ifndef DIRECTORY_PROJECTION_H
#define DIRECTORY_PROJECTION_H

#include "directory/catalog.h"
#include "registry/home.h"

/* Write or remove the records of packed entries. Either call may be repeated after a failure. */
zjms_err_t project_entries(const home_t *home, const catalog_t *catalog, slice_t entries);
/* Write or remove the record of one non-durable subscription, leaving out other changes that are not yet stored. */
zjms_err_t project_ahead_of_store(const home_t *home, const entry_t *entry);
/* Make the registry match the catalog, touching only the records that differ. */
zjms_err_t project_catalog(const home_t *home, const catalog_t *catalog);
/* Whether the registry has fewer records than the catalog. It reads none of them. */
bool projection_lacks_files(const home_t *home, const catalog_t *catalog);

#endif
