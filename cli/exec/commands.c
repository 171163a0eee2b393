/* The commands `run`, `sandbox exec` and `sandbox shell`. */
#include <stdlib.h>
#include <unistd.h>

#include "cli/client/values.h"
#include "cli/commands.h"
#include "cli/exec/lease.h"
#include "cli/exec/session.h"
#include "cli/exec/terminal.h"
#include "cli/frame/interrupt.h"
#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/message/message.h"

#define EXIT_CODES                                                                                 \
    "Stdin, signals and the exit code are passed on. The code is 124 if --timeout ended the\n"     \
    "command, 127 if it was not found, and 125 if Paddock itself failed. Three interrupts\n"       \
    "within two seconds kill it. With --json, each of its events is a line of JSON."

typedef struct process_settings {
    cli_pairs env;
    const char *cwd;
    const char *user;
    cli_number timeout;
    bool tty;
    bool no_stdin;
} process_settings;

typedef struct run_settings {
    sandbox_spec sandbox;
    process_settings process;
} run_settings;

static const cli_option context_options[] = {
    {"--env", "KEY=VALUE", CLI_PAIRS, offsetof(process_settings, env),
     "A variable; may be repeated", 'e'},
    {"--cwd", "DIR", CLI_TEXT, offsetof(process_settings, cwd),
     "Where it starts (default: the user's home)", 'C'},
    {"--user", "NAME", CLI_TEXT, offsetof(process_settings, user),
     "Who it runs as (default: the template's user)", 'u'},
    {0},
};

static const cli_option program_options[] = {
    {"--timeout", "TIME", CLI_DURATION, offsetof(process_settings, timeout),
     "Kill it after this long, as in 90s or 2h", .min = 1},
    {"--tty", NULL, CLI_FLAG, offsetof(process_settings, tty), "Run it on a terminal", 't'},
    {"--no-stdin", NULL, CLI_FLAG, offsetof(process_settings, no_stdin),
     "Leave stdin alone, as in a loop or in the background", 'n'},
    {0},
};

static Paddock__V1__Command *describe(pd_arena *arena, const process_settings *settings,
                                      const char *const *argv)
{
    Paddock__V1__Command *command = command_new(arena, argv);
    command->user = (char *)settings->user;
    command->cwd = pd_bytes_of(settings->cwd ? settings->cwd : "");
    command->open_stdin = !settings->no_stdin;
    command->timeout = optional_duration(arena, settings->timeout);
    if (settings->tty) {
        const char *term = getenv("TERM");
        pd_message_put(&command->base, "env", "TERM", pd_text_empty(term) ? "xterm" : term, arena);
        command->terminal = pd_arena_new(arena, Paddock__V1__TerminalSize);
        *command->terminal = terminal_size();
    }
    put_pairs(&command->base, "env", settings->env, arena);
    return command;
}

static int run_program(cli_call *call, client *api, const char *sandbox_id,
                       const process_settings *settings, const char *const *argv, pd_error *err)
{
    session_spec spec = {
        .sandbox_id = sandbox_id,
        .command = describe(call->arena, settings, argv),
        .input = STDIN_FILENO,
        .output = STDOUT_FILENO,
        .errors = STDERR_FILENO,
        .as_json = call->json,
        .forward_signals = true,
    };
    cli_catch_interrupts();
    raw_terminal terminal = {0};
    if (settings->tty && !settings->no_stdin)
        terminal = terminal_make_raw();
    Paddock__V1__ExitStatus status;
    int result = session_run(api, &spec, &status, err);
    terminal_restore(&terminal);
    if (result < 0)
        return -1;

    if (status.timed_out)
        cli_progress("paddock: the command was killed when its --timeout ran out");
    if (status.out_of_memory)
        cli_progress("paddock: the sandbox ran out of memory; --memory gives a new one more");
    /* The number is the sandbox's word, and only its low byte would reach our caller. */
    bool fits = status.code >= 0 && status.code <= UINT8_MAX;
    call->exit_code = status.timed_out ? CLI_EXIT_TIMED_OUT : fits ? status.code : UINT8_MAX;
    return 0;
}

/* Keeps our own failures apart from the program's exit codes. */
static int conclude(cli_call *call, int result, const pd_error *err)
{
    if (result == 0)
        return 0;
    if (err->code == PD_CANCELLED && cli_interrupt())
        call->exit_code = CLI_EXIT_SIGNAL_BASE + cli_interrupt();
    else if (pd_error_is(err, PD_REASON_COMMAND_NOT_FOUND))
        call->exit_code = CLI_EXIT_NOT_FOUND;
    else
        call->exit_code = CLI_EXIT_NOT_RUN;
    return -1;
}

static int run_in_new_sandbox(cli_call *call, pd_error *err)
{
    const run_settings *settings = call->settings;
    cli_autoclient client api = {0};
    cli_autolease lease sandbox = {0};
    if (client_open(&api, call, err) < 0 || lease_take(&sandbox, &api, &settings->sandbox, err) < 0)
        return conclude(call, -1, err);
    const char *const *argv = (const char *const *)call->operands;
    return conclude(call, run_program(call, &api, sandbox.id, &settings->process, argv, err), err);
}

static int run_in_named_sandbox(cli_call *call, const char *const *argv, pd_error *err)
{
    cli_autoclient client api = {0};
    if (client_open(&api, call, err) < 0)
        return conclude(call, -1, err);
    return conclude(call, run_program(call, &api, call->operands[0], call->settings, argv, err),
                    err);
}

static int run_exec(cli_call *call, pd_error *err)
{
    return run_in_named_sandbox(call, (const char *const *)call->operands + 1, err);
}

static int run_shell(cli_call *call, pd_error *err)
{
    static const char *const login_shell[] = {"sh", "-c",
                                              "exec \"$(command -v bash || echo sh)\" -l", NULL};
    process_settings *settings = call->settings;
    settings->tty = isatty(STDIN_FILENO);
    return run_in_named_sandbox(call, login_shell, err);
}

const cli_command run_command = {
    .name = "run",
    .summary = "Run a command in a new sandbox, and delete the sandbox afterwards",
    .details = EXIT_CODES,
    .operands = "[--] COMMAND...",
    .example = "paddock run -- python3 -c 'print(6*7)'",
    .min_operands = 1,
    .takes_program = true,
    .groups = {{sandbox_spec_options, offsetof(run_settings, sandbox)},
               {pull_options, offsetof(run_settings, sandbox.pull)},
               {policy_options, offsetof(run_settings, sandbox.policy)},
               {ports_options, offsetof(run_settings, sandbox.ports)},
               {context_options, offsetof(run_settings, process)},
               {program_options, offsetof(run_settings, process)}},
    .settings_size = sizeof(run_settings),
    .run = run_in_new_sandbox,
};

const cli_command sandbox_exec_command = {
    .name = "sandbox exec",
    .summary = "Run a command in a sandbox",
    .details = EXIT_CODES,
    .operands = "SANDBOX [--] COMMAND...",
    .example = "paddock sandbox exec \"$id\" --cwd project -- make test",
    .min_operands = 2,
    .takes_program = true,
    .groups = {{context_options}, {program_options}},
    .settings_size = sizeof(process_settings),
    .run = run_exec,
};

const cli_command sandbox_shell_command = {
    .name = "sandbox shell",
    .summary = "Open a login shell in a sandbox",
    .details = "If stdin is no terminal, the shell reads it as a script.",
    .operands = "SANDBOX",
    .example = "paddock sandbox shell \"$id\" --user root",
    .min_operands = 1,
    .max_operands = 1,
    .groups = {{context_options}},
    .settings_size = sizeof(process_settings),
    .run = run_shell,
};
