/* A clock that only the test moves, and timers that follow it. */
#pragma once

#include "common/loop/loop.h"

/* Runs what is queued on the loop, without waiting. */
void settle(pd_loop *loop);

/* Moves the clock, firing each timer at its time. */
void pass_time(pd_loop *loop, int64_t milliseconds);
