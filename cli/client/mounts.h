/* A sandbox's volumes, as `--volume` and as `show` has them. */
#pragma once

#include "cli/frame/command.h"
#include "cli/frame/output.h"
#include "paddock/v1/sandboxes.pb-c.h"

/* Each of `given` is NAME:PATH, and may end in :ro or :rw. */
int describe_mounts(cli_list given, Paddock__V1__CreateSandboxRequest *request, pd_arena *arena,
                    pd_error *err);

/* Adds rows to a table of two columns. */
void show_mounts(cli_table *table, const Paddock__V1__Sandbox *sandbox, pd_arena *arena);
