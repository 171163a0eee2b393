/* The floor: how long the bare VMM takes to restore a snapshot, or to save a VM. The program
 * paddock-floor measures it, on request, beside a host of the local fleet. */
#pragma once

#include <stdio.h>

#include "cli/fleet/member.h"
#include "paddock/v1/sandboxes.pb-c.h"

typedef enum floor_mode {
    FLOOR_RESTORE,   /* each sample restores the snapshot and runs the command */
    FLOOR_FULL_SAVE, /* the command runs once, and each sample saves the whole VM */
} floor_mode;

/* A zeroed one may be passed to floor_stop. */
typedef struct floor_meter {
    pid_t pid;
    FILE *channel; /* a socket that is its stdin and its stdout */
    floor_mode mode;
} floor_meter;

/* Gets ready to run `command` in the snapshot from which `sandbox` came. It fails with
 * PD_UNIMPLEMENTED if there can be no floor for this fleet. */
int floor_start(floor_meter *meter, const fleet *f, const Paddock__V1__Sandbox *sandbox,
                floor_mode mode, const char *const *command, pd_error *err);

int floor_sample(floor_meter *meter, int64_t *microseconds, pd_error *err);

void floor_stop(floor_meter *meter);
