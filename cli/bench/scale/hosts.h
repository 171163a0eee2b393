/* Simulated hosts. Each has a certificate, a port and heartbeats that list its sandboxes, as a real
 * one does, but it starts and stops them at once and without VMs. */
#pragma once

#include "cli/bench/scale/plane.h"

#define SIMULATED "simulated"
enum { SIMULATED_MEMORY_MIB = 128 * 1024 };

/* A zeroed one with its plane is empty. */
typedef struct simulation {
    plane *plane;
    struct simulated_host *last;
    size_t host_count;
    size_t known_count; /* that the scheduler has been in touch with */
    size_t sandbox_count;
} simulation;

/* Adds hosts until there are `count`, and waits until the scheduler knows them. */
int simulation_grow(simulation *s, size_t count, pd_error *err);
void simulation_done(simulation *s);
