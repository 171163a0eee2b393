/* Which hosts a new sandbox may run on. */
#pragma once

#include "cli/frame/command.h"
#include "cli/frame/output.h"
#include "paddock/v1/sandboxes.pb-c.h"

typedef struct placement_spec {
    cli_pairs host_labels;
    const char *runtime;
    cli_list cpu_features;
} placement_spec;

/* NULL if it asks for nothing. */
Paddock__V1__Placement *describe_placement(const placement_spec *spec, pd_arena *arena);

/* Adds a row for each thing that it asks for. Accepts NULL. */
void show_placement(cli_table *table, const Paddock__V1__Placement *placement, pd_arena *arena);
