#pragma once

#include "common/base/buffer.h"

int hostname_set(const char *name, pd_error *err);

/* Has the name resolve to the guest itself, without which sudo waits for DNS. Whatever a user has
 * done to /etc must not keep the sandbox from starting, so a failure is only logged. */
void hostname_write_files(const char *name);

/* Appends the text of /etc/hosts with the agent's own line, and no other, set to `name`. */
void hosts_with_name(const char *hosts, const char *name, pd_buffer *out);
