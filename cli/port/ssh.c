/* The commands `sandbox ssh`, `sandbox ssh-config` and `sandbox ssh-proxy`. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/client/client.h"
#include "cli/commands.h"
#include "cli/fleet/process.h"
#include "cli/port/ssh_entry.h"
#include "common/base/text.h"
#include "common/port/splice.h"
#include "common/port/tunnel.h"
#include "paddock/v1/ports.methods.h"
#include "paddock/v1/sandboxes.methods.h"

/* OpenSSH's exit code for a failure of its own. */
enum { EXIT_SSH_FAILED = 255, MAX_ID = 63 };

typedef struct ssh_settings {
    const char *user;
    const char *dir;
    bool saved;
} ssh_settings;

static const cli_option ssh_options[] = {
    {"--user", "NAME", CLI_TEXT, offsetof(ssh_settings, user),
     "Who logs in (default: the template's user)", 'u'},
    {"--ssh-dir", "DIR", CLI_TEXT, offsetof(ssh_settings, dir),
     "Where keys are kept (default: ~/.config/paddock/ssh)"},
    {0},
};

static const cli_option proxy_options[] = {
    {"--saved", NULL, CLI_FLAG, offsetof(ssh_settings, saved),
     "Use the URL and the token that 'paddock sandbox ssh-config SANDBOX' saved"},
    {0},
};

/* The first operand, which may be the name that OpenSSH knows the sandbox by. */
static char *sandbox_id_of(const cli_call *call, pd_error *err)
{
    char *id = pd_arena_strdup(call->arena, call->operands[0]);
    char *dot = strchrnul(id, '.');
    if (pd_text_equal(dot, SSH_HOST_SUFFIX))
        *dot = '\0';
    if (pd_text_is_name(id, MAX_ID))
        return id;
    pd_error_set(err, PD_INVALID_ARGUMENT, "", "'%s' is not a sandbox's id", call->operands[0]);
    return NULL;
}

static Paddock__V1__GetSshServerResponse *ask_server(client *api, char *id, pd_arena *arena,
                                                     pd_error *err)
{
    Paddock__V1__GetSshServerRequest request = PADDOCK__V1__GET_SSH_SERVER_REQUEST__INIT;
    request.sandbox_id = id;
    Paddock__V1__GetSshServerResponse *response = NULL;
    if (client_call(api, &pd_method_get_ssh_server, &request.base, arena, &response, err) < 0)
        return NULL;
    return response;
}

static int save_access(client *api, char *id, const ssh_files *files, pd_error *err)
{
    Paddock__V1__ConnectSandboxRequest request = PADDOCK__V1__CONNECT_SANDBOX_REQUEST__INIT;
    request.sandbox_id = id;
    Paddock__V1__ConnectSandboxResponse *response;
    if (client_call(api, &pd_method_connect_sandbox, &request.base, files->arena, &response, err) <
        0)
        return -1;
    const char *ca_file = getenv("PADDOCK_CA_FILE");
    ssh_access access = {api->url, response->access_token,
                         pd_text_empty(ca_file) ? "" : absolute_path(files->arena, ca_file)};
    return ssh_save_access(files, id, &access, err);
}

/* Without an `id`, the entry is for any sandbox. */
static const char **prepare_entry(cli_call *call, char *id, bool saved, pd_error *err)
{
    const ssh_settings *settings = call->settings;
    ssh_entry entry = {
        .user = settings->user ? settings->user : "user",
        .program = absolute_path(call->arena, "/proc/self/exe"),
        .state_dir = call->state_dir && !saved ? absolute_path(call->arena, call->state_dir) : NULL,
        .saved = saved,
    };
    ssh_files files;
    if (ssh_files_open(&files, settings->dir, call->arena, err) < 0)
        return NULL;
    if (id) {
        cli_autoclient client api = {0};
        Paddock__V1__GetSshServerResponse *server;
        if (client_open(&api, call, err) < 0 ||
            !(server = ask_server(&api, id, call->arena, err)) ||
            (saved && save_access(&api, id, &files, err) < 0))
            return NULL;
        entry.user = settings->user ? settings->user : server->user;
    }
    return ssh_entry_lines(&entry, &files, err);
}

static int run_ssh(cli_call *call, pd_error *err)
{
    call->exit_code = EXIT_SSH_FAILED;
    char *id = sandbox_id_of(call, err);
    const char **lines = id ? prepare_entry(call, id, false, err) : NULL;
    if (!lines)
        return -1;
    const char **argv = (const char *[]){"ssh", NULL};
    for (; *lines; lines++)
        argv = join_words(call->arena, argv, (const char *[]){"-o", *lines, NULL});
    const char *host = pd_arena_format(call->arena, "%s" SSH_HOST_SUFFIX, id);
    argv = join_words(call->arena, argv, (const char *[]){host, NULL});
    argv = join_words(call->arena, argv, (const char *const *)call->operands + 1);
    execvp(argv[0], (char *const *)argv);
    return pd_fail_errno(err, errno, "cannot run ssh, which is in the package openssh-client");
}

static int run_config(cli_call *call, pd_error *err)
{
    char *id = NULL;
    if (call->operand_count > 0 && !(id = sandbox_id_of(call, err)))
        return -1;
    const char **lines = prepare_entry(call, id, id != NULL, err);
    if (!lines)
        return -1;
    const char *host = pd_arena_format(call->arena, "%s" SSH_HOST_SUFFIX, id ? id : "*");
    pd_autobuffer pd_buffer text = {0};
    pd_buffer_printf(&text, "Host %s\n", host);
    for (; *lines; lines++)
        pd_buffer_printf(&text, "    %s\n", *lines);
    if (call->json)
        cli_print_json(stdout, json_pack("{ss so}", "host", host, "config",
                                         cli_json_text(pd_buffer_text(&text))));
    else
        printf("\n%s", pd_buffer_text(&text));
    return 0;
}

static int open_client(client *api, const cli_call *call, const ssh_files *files, const char *id,
                       pd_error *err)
{
    const ssh_settings *settings = call->settings;
    ssh_access access;
    if (!settings->saved)
        return client_open(api, call, err);
    if (ssh_load_access(files, id, &access, err) < 0)
        return -1;
    return client_open_url(api, access.url, access.token, *access.ca_file ? access.ca_file : NULL,
                           call->arena, err);
}

typedef struct outcome {
    bool known;
    pd_error status;
} outcome;

static void note_outcome(void *user, const pd_error *status)
{
    *(outcome *)user = (outcome){true, *status};
}

static int carry_stdio(client *api, const Paddock__V1__ConnectPortRequest *request, pd_error *err)
{
    outcome end = {0};
    (void)signal(SIGPIPE, SIG_IGN);
    /* Copies, since ssh ends this program when the pipes close, before it could say why they did.
     */
    pd_splice_options options = {dup(STDIN_FILENO), dup(STDOUT_FILENO), .done = note_outcome,
                                 .user = &end};
    if (!pd_splice_start(pd_tunnel_open(client_stream(api, &pd_method_connect_port), request),
                         &options, err))
        return pd_wrap(err, "stdin and stdout must be pipes, as ssh gives them");
    while (!end.known)
        pd_loop_turn(api->loop);
    /* ssh hangs up as soon as it has said goodbye. */
    return end.status.code == PD_OK || end.status.code == PD_ABORTED
               ? 0
               : pd_fail_with(err, &end.status);
}

static int run_proxy(cli_call *call, pd_error *err)
{
    const ssh_settings *settings = call->settings;
    char *id = sandbox_id_of(call, err);
    ssh_files files;
    cli_autoclient client api = {0};
    if (!id || ssh_files_open(&files, settings->dir, call->arena, err) < 0 ||
        open_client(&api, call, &files, id, err) < 0)
        return -1;
    /* ssh reads its known hosts only once the server has greeted it. */
    const Paddock__V1__GetSshServerResponse *server = ask_server(&api, id, call->arena, err);
    if (!server || ssh_save_host_key(&files, id, server->host_key, err) < 0)
        return -1;

    Paddock__V1__SshLogin login = PADDOCK__V1__SSH_LOGIN__INIT;
    login.user = (char *)settings->user;
    login.public_key = (char *)ssh_public_key(&files, err);
    Paddock__V1__ConnectPortRequest request = PADDOCK__V1__CONNECT_PORT_REQUEST__INIT;
    request.sandbox_id = id;
    request.server_case = PADDOCK__V1__CONNECT_PORT_REQUEST__SERVER_SSH;
    request.ssh = &login;
    if (!login.public_key || client_prepare(&request.base, call->arena, err) < 0)
        return -1;
    return carry_stdio(&api, &request, err);
}

const cli_command sandbox_ssh_command = {
    .name = "sandbox ssh",
    .summary = "Log in to a sandbox with OpenSSH",
    .details =
        "All that follows the id goes to ssh: its options, and then a command. The exit code\n"
        "is ssh's. The sandbox needs an OpenSSH server, as the template 'base' has.",
    .operands = "SANDBOX [SSH OPTION...] [COMMAND...]",
    .example = "paddock sandbox ssh \"$id\" -L 5432:localhost:5432",
    .min_operands = 1,
    .takes_program = true,
    .groups = {{ssh_options}},
    .settings_size = sizeof(ssh_settings),
    .run = run_ssh,
};

const cli_command sandbox_ssh_config_command = {
    .name = "sandbox ssh-config",
    .summary = "Print an entry for ~/.ssh/config, for editors, sftp and rsync",
    .details =
        "The host is then called ID.paddock. With an id, the sandbox's access token is saved,\n"
        "so the entry needs no variables. Without one, it is for any sandbox, and needs\n"
        "PADDOCK_URL and PADDOCK_API_KEY wherever ssh runs.",
    .operands = "[SANDBOX]",
    .example = "paddock sandbox ssh-config \"$id\" >> ~/.ssh/config",
    .max_operands = 1,
    .groups = {{ssh_options}},
    .settings_size = sizeof(ssh_settings),
    .run = run_config,
};

const cli_command sandbox_ssh_proxy_command = {
    .name = "sandbox ssh-proxy",
    .summary = "Be the ProxyCommand of such an entry",
    .operands = "SANDBOX",
    .example = "paddock sandbox ssh-proxy --user root \"$id\"",
    .min_operands = 1,
    .max_operands = 1,
    .groups = {{ssh_options}, {proxy_options}},
    .settings_size = sizeof(ssh_settings),
    .run = run_proxy,
};
