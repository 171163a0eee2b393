#pragma once

#include "cli/frame/command.h"

/* The sandbox that a record of the audit log is about, or NULL. */
char *audit_sandbox_of(const cli_call *call, uint64_t position, pd_error *err);
