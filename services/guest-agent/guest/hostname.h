#pragma once

#include "common/base/buffer.h"

/* Names the guest, and has the name resolve to itself, without which sudo waits for DNS. */
int hostname_set(const char *name, pd_error *err);

/* Appends the text of /etc/hosts with the agent's own line, and no other, set to `name`. */
void hosts_with_name(const char *hosts, const char *name, pd_buffer *out);
