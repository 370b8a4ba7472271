/* One life of one role, in a process of its own. */
#ifndef TORTURE_WORKER_H
#define TORTURE_WORKER_H

#include "torture/board.h"

/* Uses the environment's settings. It exits with 0 when a sender has finished, and with 1 on an error that no fault
 * explains. */
_Noreturn void worker_run(board_t *board, int role, int host, uint32_t life, unsigned seed);
void pause_ms(int duration_ms);

#endif
