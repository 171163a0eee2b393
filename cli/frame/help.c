#include "cli/frame/help.h"

#include <stdio.h>

#include "cli/frame/parse.h"

void cli_print_overview(const cli_command *const *commands, const char *group)
{
    const char *example = NULL;
    if (!group)
        printf("Paddock runs untrusted code in microVMs.\n\n");
    printf("Usage: paddock %s%sCOMMAND [OPTIONS]\n\nCommands:\n", group ? group : "",
           group ? " " : "");
    for (; *commands; commands++) {
        const char *name = group ? cli_name_within(*commands, group) : (*commands)->name;
        if (!name)
            continue;
        printf("  %-24s %s\n", name, (*commands)->summary);
        example = example ? example : (*commands)->example;
    }
    printf("\nEvery command takes --help and --json.\n\nExample:\n  %s\n", example ? example : "");
}

static void print_options(const cli_command *command)
{
    const cli_option *option;
    for (size_t i = 0; (option = cli_option_at(command, i)); i++) {
        char letter[] = {'-', option->letter, ',', '\0'};
        pd_autofree char *form =
            pd_format("%s %s", option->name, option->value ? option->value : "");
        printf("  %3s %-27s %s\n", option->letter ? letter : "", form, option->help);
    }
}

void cli_print_help(const cli_command *command)
{
    printf("%s.\n\nUsage: paddock %s [OPTIONS]%s%s\n", command->summary, command->name,
           command->operands ? " " : "", command->operands ? command->operands : "");
    if (command->details)
        printf("\n%s\n", command->details);
    printf("\nOptions:\n");
    print_options(command);
    printf("\nExample:\n  %s\n", command->example);
}
