/*
 * The store's write-ahead log. A write batch is durable after one write and one sync into a preallocated file, and is
 * applied to the database later. Two files are used in rotation. One is overwritten only when the database has all its
 * entries.
 */
#ifndef STORE_JOURNAL_JOURNAL_H
#define STORE_JOURNAL_JOURNAL_H

#include "store/util/clock_anchor.h"
#include "store/util/folder.h"

enum { JOURNAL_FILES = 2, JOURNAL_LEAST_SIZE = 64 * 1024 };

extern const char *const journal_names[JOURNAL_FILES];

/* A position in the journal's files. */
typedef struct {
    uint64_t offset;
    uint8_t file;
} journal_location_t;

typedef struct {
    uint64_t sequence;
    clock_anchor_t clock_anchor;
    journal_location_t location;
    slice_t changes;
} journal_entry_t;

/* What a journal holds past some sequence number. */
typedef struct {
    buffer_t files[JOURNAL_FILES];
    buffer_t list;
    const journal_entry_t *entries; /* in order */
    size_t count;
    uint64_t missing; /* damaged entries that must have been confirmed, since later ones exist */
    bool torn;        /* the entry after the last one was only partly written */
} journal_contents_t;

typedef struct {
    int fd;
    uint64_t size;
    uint64_t last_sequence;
} journal_file_t;

typedef struct {
    const folder_t *folder;
    journal_file_t files[JOURNAL_FILES];
    journal_location_t next;
    uint64_t sequence; /* of the last confirmed entry */
    struct {
        uint64_t end;
        uint64_t file_size;
    } written; /* the entry that is yet to be synced */
    uint64_t syncs;
    bool names_are_synced; /* the folder is synced along with the first entry, when that is cheap */
} journal_t;

/* Initialises a journal so that journal_close is safe to call. */
void journal_prepare(journal_t *self, const folder_t *folder);
/* Open for writing, and make the files that are missing. */
zjms_err_t journal_open(journal_t *self);
/* Opens the existing files for reading, and stops the dispatcher from overwriting any entry until they are closed. */
zjms_err_t journal_open_pinned(journal_t *self);
void journal_close(journal_t *self);
int journal_files_in(const folder_t *folder);

/* Finds the entries after `sequence`. Any that are absent up to `confirmed_sequence` count as missing. */
zjms_err_t journal_load(const journal_t *self, uint64_t sequence, uint64_t confirmed_sequence,
                        journal_contents_t *contents);
void journal_contents_free(journal_contents_t *contents);
/*
 * Makes sure that `contents`, which were loaded after `sequence`, are on the disk, and prepares to append after them.
 */
zjms_err_t journal_resume(journal_t *self, uint64_t sequence, const journal_contents_t *contents);

/*
 * Append the next entry in two steps. The first starts it on its way to the disk, so what the caller does before the
 * second costs no time. After a failure of either, the same changes must be written again.
 */
zjms_err_t journal_write(journal_t *self, slice_t changes, const clock_anchor_t *clock_anchor);
zjms_err_t journal_sync(journal_t *self, const clock_anchor_t *clock_anchor, journal_location_t *location);
/* Appends the bytes at `location` to `out`. */
zjms_err_t journal_fetch(const journal_t *self, journal_location_t location, size_t size, buffer_t *out);

/* The sequence number that the database must reach before the journal can rotate. */
uint64_t journal_older_sequence(const journal_t *self);
/* Switches to the older file, truncated to `most_size`. Returns false if a database at `sequence` still needs it. */
bool journal_rotate(journal_t *self, uint64_t sequence, uint64_t most_size);
uint64_t journal_size(const journal_t *self);

#endif
