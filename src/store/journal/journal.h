/*
 * The journal: a batch is confirmed by one write and one sync into a file whose blocks already exist, and the database
 * catches up later. Two files take turns; one is written over only when the database has all its entries.
 */
#ifndef STORE_JOURNAL_JOURNAL_H
#define STORE_JOURNAL_JOURNAL_H

#include "store/util/clock_anchor.h"
#include "store/util/folder.h"

enum { JOURNAL_FILES = 2, JOURNAL_LEAST_SIZE = 64 * 1024 };

extern const char *const journal_names[JOURNAL_FILES];

/* Where a batch's bytes lie. */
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
    uint64_t missing; /* entries that were confirmed, since later ones exist, and are not sound */
    bool torn;        /* the one after the last was begun */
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
    uint64_t syncs;
    bool names_are_synced; /* left to the first entry, after whose own sync it costs little */
} journal_t;

/* Make a journal that is safe to close. */
void journal_prepare(journal_t *self, const folder_t *folder);
/* Open for writing, and make the files that are missing. */
zjms_err_t journal_open(journal_t *self);
/* Open what files there are for reading, and keep their writer from going over any entry until the close. */
zjms_err_t journal_open_pinned(journal_t *self);
void journal_close(journal_t *self);
int journal_files_in(const folder_t *folder);

/* Find the entries after `sequence`. Those up to `horizon` are known to have been confirmed. */
zjms_err_t journal_load(const journal_t *self, uint64_t sequence, uint64_t confirmed_sequence,
                        journal_contents_t *contents);
void journal_contents_free(journal_contents_t *contents);
/* Go on after `contents`, which were loaded past `sequence`, once they are surely on the disk. */
zjms_err_t journal_resume(journal_t *self, uint64_t sequence, const journal_contents_t *contents);

/* Write and sync the next entry. After a failure the same changes must be appended again. */
zjms_err_t journal_append(journal_t *self, slice_t changes, const clock_anchor_t *clock_anchor,
                          journal_location_t *location);
/* Append the bytes at a place to `out`. */
zjms_err_t journal_fetch(const journal_t *self, journal_location_t location, size_t size, buffer_t *out);

/* What the database must have before the files can change turns. */
uint64_t journal_older_sequence(const journal_t *self);
/* Change turns if a database at `sequence` allows it, cutting the older file down to `most_size`. */
bool journal_rotate(journal_t *self, uint64_t sequence, uint64_t most_size);
uint64_t journal_size(const journal_t *self);

#endif
