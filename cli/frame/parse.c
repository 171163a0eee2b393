#include "cli/frame/parse.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "cli/frame/moment.h"
#include "common/base/buffer.h"
#include "common/base/clock.h"
#include "common/base/text.h"

const cli_option cli_common_options[] = {
    {"--state-dir", "DIR", CLI_TEXT, offsetof(cli_call, state_dir),
     "The local fleet's folder (default: $PADDOCK_STATE_DIR or /var/lib/paddock)"},
    {"--json", NULL, CLI_FLAG, offsetof(cli_call, json), "Print results and errors as JSON"},
    {"--help", NULL, CLI_FLAG, offsetof(cli_call, help), "Show this help", 'h'},
    {0},
};

/* `candidates` is an array of words. */
static void consider(pd_buffer *candidates, const char *word)
{
    pd_buffer_append(candidates, &word, sizeof word);
}

static int fail_unknown(const char *kind, const char *word, const pd_buffer *known, pd_error *err)
{
    const char *closest =
        pd_text_closest(word, (const void *)known->data, known->length / sizeof word);
    if (closest)
        return pd_fail(err, PD_INVALID_ARGUMENT, "unknown %s '%s'; did you mean '%s'?", kind, word,
                       closest);
    return pd_fail(err, PD_INVALID_ARGUMENT, "unknown %s '%s'", kind, word);
}

const char *cli_name_within(const cli_command *command, const char *group)
{
    const char *rest = pd_text_after(command->name, group);
    return rest && *rest == ' ' ? rest + 1 : NULL;
}

static void fail_unknown_first_word(const cli_command *const *commands, const char *word,
                                    pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_autobuffer pd_buffer known = {0};
    for (; *commands; commands++) {
        const char *name = (*commands)->name;
        const char *space = strchrnul(name, ' ');
        if (*space && pd_text_equal(space + 1, word)) {
            pd_error_set(err, PD_INVALID_ARGUMENT, "", "unknown command '%s'; did you mean '%s'?",
                         word, name);
            return;
        }
        consider(&known, pd_arena_copy(&arena, name, (size_t)(space - name)));
    }
    fail_unknown("command", word, &known, err);
}

const cli_command *cli_find_command(const cli_command *const *commands, char *const *words,
                                    pd_error *err)
{
    pd_autobuffer pd_buffer in_group = {0};
    for (const cli_command *const *each = commands; *each; each++) {
        const char *second = cli_name_within(*each, words[0]);
        if (second ? pd_text_equal(second, words[1])
                   : !strchr(words[0], ' ') && pd_text_equal((*each)->name, words[0]))
            return *each;
        if (second)
            consider(&in_group, second);
    }
    if (in_group.length == 0)
        fail_unknown_first_word(commands, words[0], err);
    else
        fail_unknown("command", words[1] ? words[1] : "", &in_group, err);
    return NULL;
}

const cli_option *cli_option_at(const cli_command *command, size_t index)
{
    for (size_t i = 0; i <= CLI_MAX_GROUPS; i++) {
        const cli_option *option =
            i == CLI_MAX_GROUPS ? cli_common_options : command->groups[i].options;
        for (; option && option->name; option++)
            if (index-- == 0)
                return option;
    }
    return NULL;
}

static int parse_choice(const cli_option *option, const char *text, uint64_t *index, pd_error *err)
{
    pd_autobuffer pd_buffer listed = {0};
    for (*index = 0; option->choices[*index]; ++*index) {
        if (strcasecmp(option->choices[*index], text) == 0)
            return 0;
        pd_buffer_printf(&listed, "%s%s", *index ? ", " : "", option->choices[*index]);
    }
    return pd_fail(err, PD_INVALID_ARGUMENT, "'%s' is not one of %s", text,
                   pd_buffer_text(&listed));
}

static int parse_quantity(const cli_option *option, const char *text, uint64_t *value,
                          pd_error *err)
{
    switch (option->type) {
    case CLI_DURATION:
        return pd_parse_duration(text, (int64_t *)value, err);
    case CLI_TIME:
        return parse_bound(text, pd_wall_us(), (int64_t *)value, err);
    case CLI_MEBIBYTES:
        return pd_parse_mebibytes(text, value, err);
    case CLI_CHOICE:
        return parse_choice(option, text, value, err);
    default:
        return pd_parse_unsigned(text, UINT64_MAX, value, err);
    }
}

static int store_number(const cli_option *option, const char *text, cli_number *out, pd_error *err)
{
    if (parse_quantity(option, text, &out->value, err) < 0)
        return -1;
    const char *unit = option->type == CLI_DURATION    ? " ms"
                       : option->type == CLI_MEBIBYTES ? " MiB"
                                                       : "";
    if (out->value < option->min)
        return pd_fail(err, PD_INVALID_ARGUMENT, "it must be at least %" PRIu64 "%s, not %s",
                       option->min, unit, text);
    if (option->max && out->value > option->max)
        return pd_fail(err, PD_INVALID_ARGUMENT, "it must be at most %" PRIu64 "%s, not %s",
                       option->max, unit, text);
    out->given = true;
    return 0;
}

typedef struct parser {
    const cli_command *command;
    cli_call *call;
    char *const *next;
    size_t word_count;
} parser;

static int store_pair(const parser *p, const char *text, cli_pairs *out, pd_error *err)
{
    const char *equals = strchr(text, '=');
    if (!equals || equals == text)
        return pd_fail(err, PD_INVALID_ARGUMENT, "'%s' is not of the form KEY=VALUE", text);
    if (!out->items)
        out->items = pd_arena_array(p->call->arena, p->word_count, sizeof(cli_pair));
    out->items[out->count++] =
        (cli_pair){pd_arena_copy(p->call->arena, text, (size_t)(equals - text)), equals + 1};
    return 0;
}

static void store_item(const parser *p, const char *text, cli_list *out)
{
    if (!out->items)
        out->items = pd_arena_array(p->call->arena, p->word_count, sizeof(char *));
    out->items[out->count++] = (char *)text;
}

/* `text` is the value that was attached to the option's name, or NULL. */
static int store(parser *p, const cli_option *option, const char *text, void *field, pd_error *err)
{
    if (option->type == CLI_FLAG) {
        *(bool *)field = true;
        return text ? pd_fail(err, PD_INVALID_ARGUMENT, "it takes no value") : 0;
    }
    if (!text && *p->next && !pd_text_after(*p->next, "--"))
        text = *p->next++;
    if (!text || !*text)
        return pd_fail(err, PD_INVALID_ARGUMENT, "it needs a value (%s)", option->value);
    if (option->type == CLI_TEXT) {
        *(const char **)field = text;
        return 0;
    }
    if (option->type == CLI_LIST) {
        store_item(p, text, field);
        return 0;
    }
    return option->type == CLI_PAIRS ? store_pair(p, text, field, err)
                                     : store_number(option, text, field, err);
}

static int parse_option(parser *p, const char *word, pd_error *err)
{
    bool is_long = word[1] == '-';
    const char *end = is_long ? strchrnul(word, '=') : word + 2;
    const char *name = pd_arena_copy(p->call->arena, word, (size_t)(end - word));
    const char *attached = !*end ? NULL : end + is_long;

    pd_autobuffer pd_buffer known = {0};
    for (size_t i = 0; i <= CLI_MAX_GROUPS; i++) {
        bool common = i == CLI_MAX_GROUPS;
        const cli_option *option = common ? cli_common_options : p->command->groups[i].options;
        char *base =
            common ? (char *)p->call : (char *)p->call->settings + p->command->groups[i].offset;
        for (; option && option->name; option++) {
            if (is_long ? pd_text_equal(option->name, name) : option->letter == word[1])
                return store(p, option, attached, base + option->offset, err) < 0
                           ? pd_wrap(err, "%s", option->name)
                           : 0;
            consider(&known, option->name);
        }
    }
    return fail_unknown("option", is_long ? name : word, &known, err);
}

static int check_operands(const cli_command *command, const cli_call *call, pd_error *err)
{
    if (call->operand_count < command->min_operands)
        return pd_fail(err, PD_INVALID_ARGUMENT, "'%s' needs %s", command->name, command->operands);
    if (!command->takes_program && call->operand_count > command->max_operands)
        return pd_fail(err, PD_INVALID_ARGUMENT, "unexpected argument '%s'",
                       call->operands[command->max_operands]);
    return 0;
}

int cli_parse(const cli_command *command, char *const *words, cli_call *call, pd_error *err)
{
    parser p = {.command = command, .call = call, .next = words};
    while (words[p.word_count])
        p.word_count++;
    call->settings = pd_arena_alloc(call->arena, PD_MAX(command->settings_size, 1));
    call->operands = pd_arena_array(call->arena, p.word_count + 1, sizeof(char *));

    bool options_ended = false;
    while (*p.next) {
        char *word = *p.next++;
        if (options_ended || word[0] != '-' || !word[1]) {
            call->operands[call->operand_count++] = word;
            options_ended |= command->takes_program && call->operand_count == command->min_operands;
        } else if (pd_text_equal(word, "--")) {
            options_ended = true;
        } else if (parse_option(&p, word, err) < 0) {
            return -1;
        }
    }
    return call->help ? 0 : check_operands(command, call, err);
}
