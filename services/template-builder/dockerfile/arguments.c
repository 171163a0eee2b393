#include "services/template-builder/dockerfile/arguments.h"

#include <ctype.h>
#include <jansson.h>
#include <string.h>
#include <strings.h>

#include "common/base/buffer.h"
#include "common/base/text.h"

PD_DEFINE_CLEANUP(json_t, json_decref)

static struct words split(const struct instruction *instruction)
{
    return words_split(instruction->rest, instruction->lines->escape, instruction->arena);
}

static void add(struct instruction *instruction, const char *word, size_t length)
{
    words_add(&instruction->step.words, pd_arena_copy(instruction->arena, word, length),
              instruction->arena);
}

/* 1 if the rest is a JSON array, which then fills the step's words, and 0 if it is not. */
static int read_json(struct instruction *instruction, pd_error *err)
{
    pd_auto(json_t) json_t *array =
        *instruction->rest == '[' ? json_loads(instruction->rest, 0, NULL) : NULL;
    for (size_t i = 0; i < json_array_size(array); i++) {
        const json_t *item = json_array_get(array, i);
        if (!json_is_string(item))
            return pd_fail(err, PD_INVALID_ARGUMENT, "the JSON form takes only strings");
        add(instruction, json_string_value(item), json_string_length(item));
    }
    return array != NULL;
}

static bool is_stage_name(const char *name)
{
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("-_.", *at))
            return false;
    return isalpha((unsigned char)*name);
}

int read_from(struct instruction *instruction, pd_error *err)
{
    struct words words = split(instruction);
    if (words.count != 1 && (words.count != 3 || strcasecmp(words.items[1], "AS") != 0))
        return pd_fail(err, PD_INVALID_ARGUMENT, "it takes an image, and optionally AS and a name");
    if (words.count == 3 && !is_stage_name(words.items[2]))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "'%.100s' cannot name a stage: use a letter, then letters, digits and -_.",
                       words.items[2]);
    instruction->step.from = words.items[0];
    instruction->stage_name = words.count == 3 ? words.items[2] : NULL;
    return 0;
}

int read_command(struct instruction *instruction, pd_error *err)
{
    int is_json = read_json(instruction, err);
    instruction->step.for_shell = is_json == 0;
    if (is_json == 0)
        add(instruction, instruction->rest, strlen(instruction->rest));
    return PD_MIN(is_json, 0);
}

/* Takes the here-documents that the rest opens. The other words go to `others`. */
static int read_heredocs(struct instruction *instruction, char escape, struct words *others,
                         pd_error *err)
{
    struct step *step = &instruction->step;
    pd_arena *arena = instruction->arena;
    for (const char *at = instruction->rest; *(at = skip_blanks(at));) {
        struct heredoc heredoc;
        if (!heredoc_opens(at, escape, arena, &heredoc, &at)) {
            size_t length = word_length(at, escape);
            words_add(others, pd_arena_copy(arena, at, length), arena);
            at += length;
            continue;
        }
        if (lines_take_heredoc(instruction->lines, &heredoc, err) < 0)
            return -1;
        step->heredocs = array_extend(step->heredocs, step->heredoc_count, sizeof heredoc, arena);
        step->heredocs[step->heredoc_count++] = heredoc;
    }
    return 0;
}

/* A here-document alone is the script. Others are for the shell to read. */
static void join_heredocs(struct instruction *instruction, bool is_alone)
{
    struct step *step = &instruction->step;
    pd_autobuffer pd_buffer command = {0};
    pd_buffer_append_text(&command, is_alone ? step->heredocs[0].body : instruction->rest);
    for (size_t i = 0; !is_alone && i < step->heredoc_count; i++)
        pd_buffer_printf(&command, "\n%s%s", step->heredocs[i].body, step->heredocs[i].name);
    step->words.items[0] = pd_arena_strdup(instruction->arena, pd_buffer_text(&command));
    if (is_alone && pd_text_after(step->words.items[0], "#!"))
        step->script = step->words.items[0];
    pd_autofree char *text = pd_format("%s %s", step->text, step->heredocs[0].body);
    step->text = step_summary(text, instruction->arena);
    step->heredoc_count = 0;
}

int read_run(struct instruction *instruction, pd_error *err)
{
    struct step *step = &instruction->step;
    struct words others = {0};
    if (read_command(instruction, err) < 0 ||
        (step->for_shell && read_heredocs(instruction, '\\', &others, err) < 0))
        return -1;
    if (step->words.count == 0)
        return pd_fail(err, PD_INVALID_ARGUMENT, "the list is empty");
    if (step->heredoc_count > 0)
        join_heredocs(instruction, step->heredoc_count == 1 && others.count == 0);
    return 0;
}

int read_healthcheck(struct instruction *instruction, pd_error *err)
{
    const char *rest = instruction->rest;
    if (strcasecmp(rest, "NONE") == 0)
        return 0;
    if (strncasecmp(rest, "CMD", 3) != 0 || !isspace((unsigned char)rest[3]))
        return pd_fail(err, PD_INVALID_ARGUMENT, "it takes NONE, or CMD and a command");
    instruction->rest = skip_blanks(rest + 3);
    return read_command(instruction, err);
}

int read_shell(struct instruction *instruction, pd_error *err)
{
    if (read_json(instruction, err) < 0)
        return -1;
    if (instruction->step.words.count == 0)
        return pd_fail(err, PD_INVALID_ARGUMENT, "it takes a JSON list, like [\"bash\", \"-c\"]");
    return 0;
}

int read_copy(struct instruction *instruction, pd_error *err)
{
    struct step *step = &instruction->step;
    int is_json = read_json(instruction, err);
    if (is_json < 0 ||
        (!is_json && read_heredocs(instruction, instruction->lines->escape, &step->words, err) < 0))
        return -1;
    if (step->words.count == 0 || step->words.count + step->heredoc_count < 2)
        return pd_fail(err, PD_INVALID_ARGUMENT, "it takes sources, then a destination");
    for (size_t i = 0; i + 1 < step->words.count; i++)
        if (step_check_local(step, step->words.items[i], err) < 0)
            return -1;
    return 0;
}

int read_pairs(struct instruction *instruction, pd_error *err)
{
    struct words words = split(instruction);
    if (words.count > 1 && !strchr(words.items[0], '=')) {
        const char *value = skip_blanks(instruction->rest + strlen(words.items[0]));
        add(instruction, words.items[0], strlen(words.items[0]));
        add(instruction, value, strlen(value));
        return 0;
    }
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        const char *sign = strchr(word, '=');
        if (!sign || sign == word)
            return pd_fail(err, PD_INVALID_ARGUMENT,
                           "'%.100s' is not NAME=value; put quotes around a value with spaces",
                           word);
        add(instruction, word, (size_t)(sign - word));
        add(instruction, sign + 1, strlen(sign + 1));
    }
    return 0;
}

int read_words(struct instruction *instruction, pd_error *err)
{
    (void)err;
    instruction->step.words = split(instruction);
    return 0;
}

int read_arguments(struct instruction *instruction, pd_error *err)
{
    struct words *words = &instruction->step.words;
    *words = split(instruction);
    for (size_t i = 0; i < words->count; i++)
        if (words->items[i][0] == '=')
            return pd_fail(err, PD_INVALID_ARGUMENT,
                           "'%.100s' has no name before the =", words->items[i]);
    return 0;
}

int read_text(struct instruction *instruction, pd_error *err)
{
    (void)err;
    add(instruction, instruction->rest, strlen(instruction->rest));
    return 0;
}
