#pragma once

#include "cli/frame/command.h"

extern const cli_command up_command, down_command, status_command, env_command, doctor_command;
extern const cli_command run_command, bench_command;
extern const cli_command sandbox_create_command, sandbox_list_command, sandbox_show_command,
    sandbox_exec_command, sandbox_shell_command, sandbox_cp_command, sandbox_delete_command;
extern const cli_command tenant_create_command, tenant_list_command, tenant_delete_command;
extern const cli_command key_create_command, key_list_command, key_revoke_command;
extern const cli_command host_list_command;
