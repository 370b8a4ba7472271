/* One line on stderr that counts a long job's messages. It shows only on a terminal, and only after a second. */
#ifndef COMMON_PROGRESS_H
#define COMMON_PROGRESS_H

#include <stdint.h>

/* `verb` is a past participle such as "sent". `total_bytes`, if not 0, adds a percentage. */
void progress_start(const char *verb, uint64_t total_bytes);
/* Cheap enough to call for every message. */
void progress_update(uint64_t messages, uint64_t bytes);
/* Wipe the line, from any thread, before printing something else. The next update draws it again. */
void progress_hide(void);
/* Leaves the final counts on the screen, if the line was ever shown. */
void progress_finish(uint64_t messages, uint64_t bytes);

#endif
