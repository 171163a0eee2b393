/* The file from which a program that ran before the sandbox existed learns the sandbox's variables,
 * and that it has been cloned. docs/guest-agent.md has its format. */
#pragma once

#include "common/base/buffer.h"
#include "services/guest-agent/guest/defaults.h"

/* The file's contents. */
int activation_describe(const struct defaults *defaults, const char *id, pd_buffer *out,
                        pd_error *err);

/* Replaces the file, with a new id. Whatever a user has done to the guest must not keep it from
 * starting, so a failure is only logged. `unobserved` says that no process could be reading it. */
void activation_publish(const struct defaults *defaults, bool unobserved);
