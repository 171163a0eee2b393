/* `paddock manual`: all commands' help as one page of man(7). */
#include <string.h>

#include "cli/commands.h"
#include "cli/frame/output.h"

static const char opening[] =
    ".TH PADDOCK 1 \"\" \"Paddock " PADDOCK_VERSION "\" \"Paddock Manual\"\n"
    ".nh\n"
    ".ad l\n"
    ".SH NAME\n"
    "paddock \\- run untrusted code in microVMs\n"
    ".SH SYNOPSIS\n"
    ".B paddock\n"
    "COMMAND [OPTIONS]\n"
    ".SH DESCRIPTION\n"
    "It starts a fleet on one machine, and is a client of any fleet.\n"
    "Times are written 90s, 5m or 1h30m, and sizes 512M or 10G.\n"
    ".PP\n"
    ".EX\n"
    "sudo paddock up\n"
    "eval \"$(sudo paddock env)\"\n"
    "paddock run \\-\\- uname \\-a\n"
    ".EE\n"
    ".SH OPTIONS\n"
    "Every command takes these.\n";

static const char closing[] =
    ".SH ENVIRONMENT\n"
    ".TP\n"
    ".BR PADDOCK_URL \", \" PADDOCK_API_KEY\n"
    "The fleet that client commands go to, and their key. Default: the local fleet.\n"
    ".TP\n"
    ".B PADDOCK_CA_FILE\n"
    "A private CA for an https:// address.\n"
    ".TP\n"
    ".B PADDOCK_STATE_DIR\n"
    "The local fleet's folder. Default: /var/lib/paddock.\n"
    ".SH EXIT STATUS\n"
    "0, or 1 for a failure, or 2 for a mistake in the command line.\n"
    "Commands that run a program in a sandbox pass on its exit code.\n"
    ".SH SEE ALSO\n"
    "The manual, in share/doc/paddock below the prefix that Paddock is installed in.\n";

/* Nothing in it becomes a request, and what is typed keeps its ASCII hyphens and quotes. */
static void append_text(pd_buffer *page, const char *text)
{
    static const char special[] = "\\-'`\"~^";
    static const char *const escapes[] = {"\\e",   "\\-",   "\\(aq", "\\(ga",
                                          "\\(dq", "\\(ti", "\\(ha"};
    for (const char *c = text; *c; c++) {
        const char *found = strchr(special, *c);
        if (*c == '.' && (c == text || c[-1] == '\n'))
            pd_buffer_append_text(page, "\\&");
        if (found)
            pd_buffer_append_text(page, escapes[found - special]);
        else
            pd_buffer_append(page, c, 1);
    }
}

/* `before` and `after` are roff. */
static void append(pd_buffer *page, const char *before, const char *text, const char *after)
{
    pd_buffer_append_text(page, before);
    append_text(page, text);
    pd_buffer_append_text(page, after);
}

static void append_options(pd_buffer *page, const cli_option *option)
{
    for (; option && option->name; option++) {
        pd_buffer_append_text(page, ".TP\n");
        if (option->letter)
            pd_buffer_printf(page, "\\fB\\-%c\\fR, ", option->letter);
        append(page, "\\fB", option->name, "\\fR");
        if (option->value)
            append(page, " \\fI", option->value, "\\fR");
        append(page, "\n", option->help, "\n");
    }
}

static void append_command(pd_buffer *page, const cli_command *command)
{
    append(page, ".SS paddock ", command->name, "");
    if (command->operands)
        append(page, " ", command->operands, "");
    append(page, "\n", command->summary, ".\n");
    if (command->details)
        append(page, ".PP\n", command->details, "\n");
    for (size_t i = 0; i < CLI_MAX_GROUPS; i++)
        append_options(page, command->groups[i].options);
    append(page, ".PP\n.RS 4\n.EX\n", command->example, "\n.EE\n.RE\n");
}

static int run_manual(cli_call *call, pd_error *err)
{
    (void)err;
    pd_autobuffer pd_buffer page = {0};
    pd_buffer_append_text(&page, opening);
    append_options(&page, cli_common_options);
    pd_buffer_append_text(&page, ".SH COMMANDS\n");
    for (const cli_command *const *each = call->commands; *each; each++)
        append_command(&page, *each);
    pd_buffer_append_text(&page, closing);
    if (call->json)
        cli_print_json(stdout, json_pack("{s:s}", "page", pd_buffer_text(&page)));
    else
        fputs(pd_buffer_text(&page), stdout);
    return 0;
}

const cli_command manual_command = {
    .name = "manual",
    .summary = "Print the help of all commands as a page for man",
    .example = "man --local-file - <<<\"$(paddock manual)\"",
    .run = run_manual,
};
