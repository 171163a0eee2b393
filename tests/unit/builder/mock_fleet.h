/* Stands in for the scheduler's WorkshopService, and for the host `one`.
 *
 * A command is a word and its argument: "say TEXT" prints it, with %XX for any byte; "fail TEXT"
 * also exits with 3; "hang" prints "hanging" and runs on, unless `hanging_ends`; "flood N" prints N
 * numbered lines; "third" fails twice and then succeeds; "drop" loses its stream. */
#pragma once

#include <stdatomic.h>

#include "tests/unit/rpc/peers.h"

extern struct mock_fleet {
    atomic_int commands, sandboxes_made, sandboxes_deleted, snapshots_made, snapshots_released;
    atomic_int third_tries;
    atomic_int sweeps; /* a janitor's first ends by listing snapshots */
    atomic_bool hanging_ends, is_full, lists_old_snapshots;
} mock;

/* The snapshots that `lists_old_snapshots` lists. */
#define OLD_HELD "oldheld"
#define OLD_STRAY "oldstray"

void mock_fleet_serve(void);
