/* A sandbox that lasts as long as the CLI needs it, however the CLI ends.
 *
 * It has a short timeout, which is renewed while the client's loop runs. So even the sandbox of a
 * CLI that was killed goes away. */
#pragma once

#include "cli/client/sandboxes.h"
#include "cli/exec/background.h"

/* A zeroed lease may be passed to lease_end. */
typedef struct lease {
    const char *id;

    pd_arena arena;
    background calls;
    pd_timer *renewal;
} lease;

/* Creates the sandbox. From then on, signals do not end the process: see cli_catch_interrupts. */
int lease_take(lease *l, client *api, const sandbox_spec *spec, pd_error *err);

/* Deletes the sandbox, and warns if that fails. */
void lease_end(lease *l);
#define cli_autolease pd_cleanup(lease_end)
