/* A build's log, and its end. */
#pragma once

#include "cli/client/client.h"
#include "paddock/v1/templates.methods.h"

typedef void log_printer(const Paddock__V1__BuildLogEntry *entry);

/* Reads the log from its start, across broken connections, and gives the build as it then is. */
Paddock__V1__Build *read_build_log(client *api, const char *id, bool follow, log_printer *print,
                                   pd_arena *arena, pd_error *err);

/* The line for an entry, without colours, and with only the last state of a progress bar. */
void format_log_entry(pd_buffer *out, const Paddock__V1__BuildLogEntry *entry);

/* A log_printer for stderr. */
void print_build_progress(const Paddock__V1__BuildLogEntry *entry);

/* Reads the log to the build's end, or until a signal comes. */
Paddock__V1__Build *follow_build(client *api, const char *id, log_printer *print, pd_arena *arena,
                                 pd_error *err);

/* Fails as the build did, unless that succeeded. */
int check_build(const Paddock__V1__Build *build, pd_error *err);

/* Shows the log of a build that the command started, and cancels it at a signal. It prints the
 * build if --json asks, and is NULL unless that succeeded. */
Paddock__V1__Build *await_build(const cli_call *call, client *api,
                                const Paddock__V1__Build *started, pd_error *err);
