/* The surroundings of one test: a scratch directory, a known environment, and a process that outlives all of it. */
#ifndef SUPPORT_SANDBOX_H
#define SUPPORT_SANDBOX_H

#include <stdbool.h>
#include <stdio.h>

/* Files in the scratch directory. */
#define SANDBOX_SKIPPED ".skipped"
#define SANDBOX_CAPTURED ".captured" /* a directory of what processes printed; names that end ".err" are reported */

/* Absolute paths, from a file that make writes. */
extern const char source_tree[];
extern const char build_tree[];

/* Make the calling process the keeper of a new sandbox, and the parent of every orphan born in it. */
bool sandbox_enter(void);
/* Also known to the processes that a test starts. */
const char *sandbox_directory(void);
/* Kill and collect every descendant of the keeper. */
void sandbox_end_processes(void);
/* True when a process of the test, even one that was killed since, printed a sanitizer's report. */
bool sandbox_has_sanitizer_report(void);
void sandbox_print_errors(FILE *out);
void sandbox_remove(void);

#endif
