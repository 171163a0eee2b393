/* The image's own OpenSSH server, started for one connection at a time. */
#pragma once

#include "paddock/v1/ports.pb-c.h"
#include "services/guest-agent/call/call.h"

/* Both return a tunnel, and make the sandbox's host key if it has none. */
pd_stream *sshd_serve(struct agent *agent, const Paddock__V1__SshLogin *login);
pd_stream *sshd_print_host_key(struct agent *agent);

/* The name under which the template's user logs in. It reads the disk. */
const char *sshd_default_user(const struct defaults *defaults, pd_arena *arena);
