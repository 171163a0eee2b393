/* The floor: how long the bare VMM takes to restore a snapshot and run a command in it. The program
 * paddock-floor measures it, on request, beside a host of the local fleet. */
#pragma once

#include <stdio.h>

#include "cli/fleet/member.h"
#include "paddock/v1/sandboxes.pb-c.h"

/* A zeroed one may be passed to floor_stop. */
typedef struct floor_meter {
    pid_t pid;
    FILE *channel; /* a socket that is its stdin and its stdout */
} floor_meter;

/* Gets ready to run `program` in the snapshot from which `sandbox` came. It fails with
 * PD_UNIMPLEMENTED if there can be no floor for this fleet. */
int floor_start(floor_meter *meter, const fleet *f, const Paddock__V1__Sandbox *sandbox,
                const char *program, pd_error *err);

int floor_sample(floor_meter *meter, int64_t *microseconds, pd_error *err);

void floor_stop(floor_meter *meter);
