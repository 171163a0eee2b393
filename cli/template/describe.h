/* Builds as people read them. */
#pragma once

#include "cli/frame/output.h"
#include "paddock/v1/templates.pb-c.h"

const char *build_state_name(const Paddock__V1__Build *build);

/* Adds rows of names and values to a table of two columns. */
void describe_build(cli_table *table, const Paddock__V1__Build *build, pd_arena *arena);
