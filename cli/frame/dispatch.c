#include "cli/frame/dispatch.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "cli/frame/complete.h"
#include "cli/frame/help.h"
#include "cli/frame/output.h"
#include "cli/frame/parse.h"
#include "common/base/text.h"

static bool asks_for_help(const char *word)
{
    return !word || pd_text_equal(word, "--help") || pd_text_equal(word, "-h");
}

static bool is_group(const cli_command *const *commands, const char *word)
{
    for (; *commands; commands++)
        if (cli_name_within(*commands, word))
            return true;
    return false;
}

/* A line that cannot be parsed may still ask for its error as JSON. */
static bool mentions_json(char *const *words)
{
    for (; *words && !pd_text_equal(*words, "--"); words++)
        if (pd_text_equal(*words, "--json"))
            return true;
    return false;
}

static int report_misuse(const char *topic, char *const *words, const pd_error *err)
{
    bool json = mentions_json(words);
    cli_print_error(err, json);
    if (!json)
        fprintf(stderr, "See 'paddock %s%s--help'.\n", topic, *topic ? " " : "");
    return CLI_EXIT_USAGE;
}

static int complete(const cli_command *const *commands, char *const *words)
{
    pd_autobuffer pd_buffer offers = {0};
    bool takes_file = cli_complete(commands, words, &offers);
    fputs(pd_buffer_text(&offers), stdout);
    return takes_file ? CLI_EXIT_OFFER_FILES : 0;
}

static int run(const cli_command *const *commands, const cli_command *command, char *const *words,
               bool help)
{
    pd_autoarena pd_arena arena = {0};
    cli_call call = {.commands = commands, .arena = &arena, .help = help};
    pd_error err = {0};
    if (cli_parse(command, words, &call, &err) < 0)
        return report_misuse(command->name, words, &err);
    if (call.help) {
        cli_print_help(command);
        return 0;
    }
    cli_progress_enable(!call.json);
    int result = command->run(&call, &err);
    if (result == 0 && (fflush(stdout) != 0 || ferror(stdout)))
        result = pd_fail_errno(&err, errno, "cannot write the output");
    if (result == 0)
        return call.exit_code;
    cli_print_error(&err, call.json);
    return call.exit_code ? call.exit_code : CLI_EXIT_FAILURE;
}

int cli_dispatch(const cli_command *const *commands, char *const *words)
{
    if (pd_text_equal(words[0], "--complete"))
        return complete(commands, words + 1);
    bool help = pd_text_equal(words[0], "help");
    words += help;
    if (asks_for_help(words[0])) {
        cli_print_overview(commands, NULL);
        return 0;
    }
    if (pd_text_equal(words[0], "--version")) {
        puts("paddock " PADDOCK_VERSION);
        return 0;
    }
    bool grouped = is_group(commands, words[0]);
    if (grouped && asks_for_help(words[1])) {
        cli_print_overview(commands, words[0]);
        return 0;
    }
    pd_error err = {0};
    const cli_command *command = cli_find_command(commands, words, &err);
    if (!command)
        return report_misuse(grouped ? words[0] : "", words, &err);
    return run(commands, command, words + (grouped ? 2 : 1), help);
}
