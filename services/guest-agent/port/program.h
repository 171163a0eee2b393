/* A hidden command as the server's side of a tunnel: its stdin and stdout are the connection. */
#pragma once

#include "services/guest-agent/call/call.h"

/* The code of a command that was not found, as shells have it. */
enum { EXIT_NOT_FOUND = 127 };

/* Takes `tunnel`, and copies `command`. The first output counts as being connected. If the command
 * exits without any, `explain` fills in the tunnel's status from its exit code and its stderr. */
void program_serve(struct agent *agent, const Command *command, pd_stream *tunnel,
                   void (*explain)(int code, const char *complaint, pd_error *err));
