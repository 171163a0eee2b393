/* What happens to a sandbox without a call, as options and as `show` has it. */
#pragma once

#include "cli/frame/command.h"
#include "cli/frame/output.h"
#include "paddock/v1/sandboxes.pb-c.h"

typedef struct lifecycle_spec {
    cli_number on_timeout;
    cli_number idle_timeout;
    bool wake_on_access;
    bool ephemeral;
    bool fail_on_host_loss;
    bool snapshot_before_commands;
    const char *retention;
    cli_number max_history;
} lifecycle_spec;

extern const cli_option lifecycle_options[];

/* For the CLI's own sandboxes: no history, and deleted on timeout. */
extern const lifecycle_spec disposable;

int describe_lifecycle(const lifecycle_spec *spec, pd_arena *arena, Paddock__V1__Lifecycle **out,
                       pd_error *err);

/* Adds rows to a table of two columns. */
void show_lifecycle(cli_table *table, const Paddock__V1__Lifecycle *lifecycle, pd_arena *arena);

/* The same, if the sandbox has ever lost its host. `recovery` may be NULL. */
void show_recovery(cli_table *table, const Paddock__V1__Recovery *recovery, pd_arena *arena);
