/* Requests as they come from the kernel: which are answered here, and which are queued. */
#pragma once

#include "services/guest-agent/volume/state.h"

/* While it is, no more are read, and the programs that make them wait. */
bool intake_is_full(const struct volumes *all);
/* Takes what the kernel has. True if that was all, or no more fits. */
bool intake_read(struct mount *mount);
/* Takes up the changes that a hold kept waiting. */
void intake_unpark(struct volumes *all);

/* For the timer `kill_check`: lets go of programs that are being killed while they wait. */
void intake_check_kills(void *all);
