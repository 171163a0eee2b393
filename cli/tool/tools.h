/* What the commands on tools and on their servers share. */
#pragma once

#include "cli/client/client.h"
#include "paddock/v1/tools.methods.h"

/* Says how many tools it has, and its warnings. It fails for NULL. */
int report_server(const cli_call *call, const Paddock__V1__ToolServer *server, pd_error *err);

/* For the first operand. */
int show_server(cli_call *call, pd_error *err);

/* JSON for people, after `lead` unless that is empty. It is all ASCII, so that no character of a
 * description can hide from one who reviews it. */
void print_indented(const char *lead, const json_t *value);
