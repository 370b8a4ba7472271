/* Removes from a list of frames each message that a later one with the same key has made stale. */
#ifndef LINK_PUB_CONFLATE_H
#define LINK_PUB_CONFLATE_H

#include "link/pub/replay.h"
#include "registry/key_rules.h"

/*
 * A frame that loses messages becomes one frame for each run that stays. Those keep their positions, so the subscriber
 * counts the rest as missed. If memory runs out, fewer messages are removed.
 */
void conflate_frames(list_t *frames, const key_rules_t *rules);

#endif
