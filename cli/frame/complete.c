#include "cli/frame/complete.h"

#include <string.h>

#include "cli/frame/parse.h"
#include "common/base/text.h"

typedef struct offers {
    const char *typed;
    pd_buffer *out;
} offers;

static void offer(const offers *to, const char *word, const char *meaning)
{
    if (pd_text_after(word, to->typed))
        pd_buffer_printf(to->out, "%s\t%s\n", word, meaning);
}

/* A group's commands stand together in the table. */
static void offer_first_words(const offers *to, const cli_command *const *commands)
{
    for (const cli_command *const *each = commands; *each; each++) {
        const char *name = (*each)->name;
        pd_autofree char *first = pd_format("%.*s", (int)strcspn(name, " "), name);
        if (each == commands || !cli_name_within(each[-1], first))
            offer(to, first, strchr(name, ' ') ? "" : (*each)->summary);
    }
}

static void offer_group(const offers *to, const cli_command *const *commands, const char *group)
{
    for (; *commands; commands++) {
        const char *second = cli_name_within(*commands, group);
        if (second)
            offer(to, second, (*commands)->summary);
    }
}

/* `shown` is what help calls a value or the operands. */
static bool names_files(const char *shown)
{
    return shown && (strstr(shown, "FILE") || strstr(shown, "DIR") || strstr(shown, "FOLDER") ||
                     strstr(shown, "SOURCE DESTINATION"));
}

static bool offer_values(const offers *to, const cli_option *option, const char *prefix)
{
    for (const char *const *choice = option->choices; choice && *choice; choice++) {
        pd_autofree char *word = pd_format("%s%s", prefix, *choice);
        offer(to, word, "");
    }
    return !*prefix && names_files(option->value);
}

/* `word` is "--name" or "-n". */
static const cli_option *find_option(const cli_command *command, const char *word)
{
    const cli_option *option;
    for (size_t i = 0; (option = cli_option_at(command, i)); i++)
        if (pd_text_equal(option->name, word) ||
            (word[0] == '-' && word[1] && word[1] == option->letter && !word[2]))
            break;
    return option;
}

static void offer_options(const offers *to, const cli_command *command)
{
    int name_length = (int)strcspn(to->typed, "=");
    pd_autofree char *name = pd_format("%.*s", name_length, to->typed);
    pd_autofree char *prefix = pd_format("%s=", name);
    const cli_option *option = find_option(command, name);
    if (option && to->typed[name_length])
        offer_values(to, option, prefix);
    for (size_t i = 0; (option = cli_option_at(command, i)); i++)
        offer(to, option->name, option->help);
}

static bool offer_arguments(const offers *to, const cli_command *command, char *const *words)
{
    size_t operand_count = 0;
    for (; words[1]; words++) {
        const cli_option *option = find_option(command, *words);
        if (option && option->type != CLI_FLAG) {
            words++;
            if (!words[1])
                return offer_values(to, option, "");
        } else if (pd_text_equal(*words, "--")) {
            return names_files(command->operands);
        } else if (**words != '-' && ++operand_count == command->min_operands &&
                   command->takes_program) {
            return false;
        }
    }
    if (*to->typed != '-' && command->operands)
        return names_files(command->operands);
    offer_options(to, command);
    return false;
}

bool cli_complete(const cli_command *const *commands, char *const *words, pd_buffer *out)
{
    if (!words[0])
        return false;
    words += words[1] && pd_text_equal(words[0], "help");
    size_t last = 0;
    while (words[last + 1])
        last++;
    const offers to = {words[last], out};
    if (last == 0) {
        offer_first_words(&to, commands);
        return false;
    }
    if (last == 1)
        offer_group(&to, commands, words[0]);
    pd_error ignored;
    const cli_command *command = cli_find_command(commands, words, &ignored);
    size_t name_words = command && strchr(command->name, ' ') ? 2 : 1;
    return command && last >= name_words && offer_arguments(&to, command, words + name_words);
}
