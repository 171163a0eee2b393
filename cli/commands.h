#pragma once

#include "cli/frame/command.h"

extern const cli_command up_command, down_command, status_command, env_command, doctor_command;
extern const cli_command restart_command, credentials_command;
extern const cli_command run_command, mcp_command, bench_command;
extern const cli_command completion_command, manual_command;
extern const cli_command audit_list_command, audit_export_command, audit_verify_command,
    audit_checkpoint_command, audit_keys_command, audit_purge_command;
extern const cli_command backup_create_command, backup_verify_command, backup_restore_command;
extern const cli_command sandbox_create_command, sandbox_list_command, sandbox_show_command,
    sandbox_ports_command, sandbox_exec_command, sandbox_shell_command, sandbox_cp_command,
    sandbox_delete_command;
extern const cli_command sandbox_pause_command, sandbox_resume_command, sandbox_fork_command,
    sandbox_rollback_command, sandbox_effects_command;
extern const cli_command budget_show_command, budget_update_command;
extern const cli_command sandbox_url_command, sandbox_forward_command, sandbox_ssh_command,
    sandbox_ssh_config_command, sandbox_ssh_proxy_command;
extern const cli_command sandbox_logs_command, sandbox_metrics_command;
extern const cli_command snapshot_create_command, snapshot_list_command, snapshot_show_command,
    snapshot_delete_command, snapshot_verify_command, snapshot_collect_command;
extern const cli_command template_build_command, template_list_command, template_show_command,
    template_list_builds_command, template_logs_command, template_cancel_build_command,
    template_tag_command, template_untag_command, template_delete_command;
extern const cli_command image_pull_command, image_import_command, image_list_command,
    image_delete_command;
extern const cli_command policy_check_command, policy_show_command, policy_set_command,
    policy_suggest_command, policy_logs_command, policy_show_tenant_command,
    policy_set_ceiling_command, policy_delete_ceiling_command, policy_set_grant_command,
    policy_set_rule_set_command, policy_list_rule_sets_command, policy_delete_rule_set_command;
extern const cli_command approval_list_command, approval_wait_command, approval_show_command,
    approval_body_command, approval_approve_command, approval_deny_command,
    approval_set_webhook_command, approval_list_webhooks_command, approval_delete_webhook_command;
extern const cli_command secret_create_command, secret_list_command, secret_show_command,
    secret_update_command, secret_delete_command;
extern const cli_command volume_create_command, volume_list_command, volume_show_command,
    volume_update_command, volume_token_command, volume_delete_command, volume_ls_command,
    volume_cp_command, volume_mkdir_command, volume_ln_command, volume_mv_command,
    volume_set_metadata_command, volume_rm_command;
extern const cli_command tenant_create_command, tenant_list_command, tenant_update_command,
    tenant_delete_command, tenant_usage_command;
extern const cli_command quota_show_command, quota_update_command;
extern const cli_command key_create_command, key_list_command, key_revoke_command,
    key_rotate_master_command;
extern const cli_command login_command, key_mint_command, key_show_command, provider_set_command,
    provider_list_command, provider_delete_command, issuer_show_command, issuer_rotate_command;
extern const cli_command host_list_command, host_show_command, host_create_token_command,
    host_list_tokens_command, host_revoke_token_command, host_join_command, host_cordon_command,
    host_uncordon_command, host_drain_command, host_remove_command, host_clear_cache_command;
extern const cli_command tool_set_server_command, tool_list_servers_command, tool_list_command,
    tool_search_command, tool_show_command, tool_refresh_command, tool_accept_command,
    tool_delete_server_command, tool_check_command;
