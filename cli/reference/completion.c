/* `paddock completion`. The scripts know no command: at each Tab they ask `paddock --complete`,
 * whose exit code 3 is CLI_EXIT_OFFER_FILES. */
#include <strings.h>

#include "cli/commands.h"
#include "cli/frame/output.h"

/* Bash splits its own words at "=" and ":", and replaces only what follows the last of those. */
static const char bash_script[] =
    "_paddock() {\n"
    "    local line=${COMP_LINE:0:COMP_POINT} words offers word kept\n"
    "    read -ra words <<<\"$line\"\n"
    "    [[ $line != *[[:space:]] ]] || words+=('')\n"
    "    offers=$(\"${1/#~\\//$HOME/}\" --complete \"${words[@]:1}\" 2>/dev/null)\n"
    "    (($? != 3)) || compopt -o default\n"
    "    kept=${words[-1]%\"$2\"}\n"
    "    COMPREPLY=()\n"
    "    while IFS=$'\\t' read -r word _; do\n"
    "        [[ -z $word ]] || COMPREPLY+=(\"${word#\"$kept\"}\")\n"
    "    done <<<\"$offers\"\n"
    "}\n"
    "complete -F _paddock paddock\n";

static const char zsh_script[] =
    "#compdef paddock\n"
    "_paddock() {\n"
    "    local answer\n"
    "    local -a offers\n"
    "    answer=$(${~words[1]} --complete \"${(@Q)words[2,CURRENT]}\" 2>/dev/null)\n"
    "    if (($? == 3)); then\n"
    "        _files\n"
    "    else\n"
    "        offers=(${${${(f)answer}%$'\\t'}/$'\\t'/:})\n"
    "        _describe paddock offers\n"
    "    fi\n"
    "}\n"
    "if [[ $funcstack[1] == _paddock ]]; then _paddock; else compdef _paddock paddock; fi\n";

static const char fish_script[] =
    "function __paddock_offers\n"
    "    set -l words (commandline --current-process --tokenize --cut-at-cursor)\n"
    "    set -l typed (commandline --current-token --cut-at-cursor)\n"
    "    set -l program (string replace --regex '^~/' $HOME/ -- $words[1])\n"
    "    $program --complete $words[2..] \"$typed\" 2>/dev/null\n"
    "    test $status = 3; and __fish_complete_path \"$typed\"\n"
    "end\n"
    "complete --command paddock --no-files --arguments '(__paddock_offers)'\n";

static const struct {
    const char *shell;
    const char *script;
} scripts[] = {{"bash", bash_script}, {"zsh", zsh_script}, {"fish", fish_script}};

static int run_completion(cli_call *call, pd_error *err)
{
    for (size_t i = 0; i < PD_COUNT(scripts); i++) {
        if (strcasecmp(scripts[i].shell, call->operands[0]) != 0)
            continue;
        if (call->json)
            cli_print_json(stdout, json_pack("{s:s}", "script", scripts[i].script));
        else
            fputs(scripts[i].script, stdout);
        return 0;
    }
    return cli_misuse(call, "the shells are bash, zsh and fish", err);
}

const cli_command completion_command = {
    .name = "completion",
    .summary = "Print a script that has bash, zsh or fish complete commands and options",
    .details = "The package and 'cmake --install' put these where the shells find them.",
    .operands = "SHELL",
    .example = "eval \"$(paddock completion bash)\"",
    .min_operands = 1,
    .max_operands = 1,
    .run = run_completion,
};
