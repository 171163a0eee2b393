/* One process in a sandbox, joined to local descriptors from its start to its exit.
 *
 * Each direction has one chunk under way, so the slower side sets the pace. A broken connection is
 * made again: output goes on from its offset, and input is sent again under its idempotency key. */
#pragma once

#include "cli/client/client.h"
#include "paddock/v1/processes.methods.h"

typedef struct session_spec {
    const char *sandbox_id;
    Paddock__V1__Command *command;
    int input;  /* read only if the command has `open_stdin` */
    int output; /* for stdout */
    int errors; /* for stderr */
    /* If set, it gets the first few KiB of stderr, and `errors` nothing. */
    pd_buffer *error_text;
    /* Writes each event to `output` as a line of JSON, instead of the bytes. */
    bool as_json;
    /* Passes signals on to the process. Otherwise the first one ends the session. */
    bool forward_signals;
    /* If set, it is told how many bytes have gone either way. */
    void (*progress)(uint64_t total);
} session_spec;

/* A command of `argv`, which NULL ends and which must last. */
Paddock__V1__Command *command_new(pd_arena *arena, const char *const *argv);

/* Runs the client's loop until the process has exited and its output is written. If the session
 * ends for another reason, it kills the process; when that is because nobody reads `output` any
 * more, `status` is that of SIGPIPE. */
int session_run(client *api, const session_spec *spec, Paddock__V1__ExitStatus *status,
                pd_error *err);
