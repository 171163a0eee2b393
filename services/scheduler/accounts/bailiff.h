/* Pauses the trees that are out of compute time, and forgets the budgets of those that are gone. */
#pragma once

#include "services/scheduler/scheduler.h"

struct bailiff *bailiff_start(struct scheduler *scheduler);
/* Accepts NULL. */
void bailiff_stop(struct bailiff *bailiff);

/* One round of each. */
int bailiff_stop_overdrawn(struct scheduler *scheduler, pd_error *err);
int bailiff_forget_bare_trees(struct scheduler *scheduler, pd_error *err);
