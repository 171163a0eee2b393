#include "services/template-builder/dockerfile/parse.h"

#include <string.h>
#include <strings.h>

#include "common/base/text.h"
#include "common/base/user_text.h"
#include "services/template-builder/dockerfile/arguments.h"
#include "services/template-builder/dockerfile/mount.h"

static const struct keyword {
    const char *name;
    enum step_kind kind;
    argument_reader *read;
    const char *options; /* each between spaces; with a value, it is the only one that is taken */
} keywords[] = {
    {"ADD", STEP_COPY, read_copy, " chown chmod link unpack "},
    {"ARG", STEP_ARG, read_arguments, ""},
    {"CMD", STEP_CMD, read_command, ""},
    {"COPY", STEP_COPY, read_copy, " from chown chmod link "},
    {"ENTRYPOINT", STEP_ENTRYPOINT, read_command, ""},
    {"ENV", STEP_ENV, read_pairs, ""},
    {"EXPOSE", STEP_EXPOSE, read_words, ""},
    {"FROM", STEP_FROM, read_from, " platform "},
    {"HEALTHCHECK", STEP_HEALTHCHECK, read_healthcheck,
     " interval timeout start-period start-interval retries "},
    {"LABEL", STEP_LABEL, read_pairs, ""},
    {"MAINTAINER", STEP_NOTE, read_text, ""},
    {"RUN", STEP_RUN, read_run, " mount network=default security=sandbox "},
    {"SHELL", STEP_SHELL, read_shell, ""},
    {"STOPSIGNAL", STEP_NOTE, read_text, ""},
    {"USER", STEP_USER, read_text, ""},
    {"VOLUME", STEP_NOTE, read_text, ""},
    {"WORKDIR", STEP_WORKDIR, read_text, ""},
};

static int refuse_keyword(const char *name, pd_error *err)
{
    if (strcmp(name, "ONBUILD") == 0)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "ONBUILD is not supported; put its instruction where it should run");
    const char *names[PD_COUNT(keywords)];
    for (size_t i = 0; i < PD_COUNT(keywords); i++)
        names[i] = keywords[i].name;
    const char *meant = pd_text_closest(name, names, PD_COUNT(names));
    if (meant)
        return pd_fail(err, PD_INVALID_ARGUMENT, "%.100s is no instruction; did you mean %s?", name,
                       meant);
    return pd_fail(err, PD_INVALID_ARGUMENT,
                   "%.100s is no instruction; to continue a line, end it with a backslash", name);
}

static const struct keyword *read_keyword(struct instruction *instruction, pd_error *err)
{
    size_t length = strcspn(instruction->rest, " \t\v\f\r");
    pd_autofree char *name = pd_strndup(instruction->rest, length);
    pd_text_upper(name);
    instruction->rest = skip_blanks(instruction->rest + length);
    for (size_t i = 0; i < PD_COUNT(keywords); i++)
        if (strcmp(keywords[i].name, name) == 0)
            return &keywords[i];
    refuse_keyword(name, err);
    return NULL;
}

static bool takes_option(const struct keyword *keyword, const char *option)
{
    pd_autofree char *spaced = pd_format(" %s ", option);
    return !strchr(option, ' ') && strstr(keyword->options, spaced);
}

static const char **text_option(struct step *step, const char *name)
{
    return strcmp(name, "from") == 0       ? &step->from
           : strcmp(name, "chown") == 0    ? &step->user
           : strcmp(name, "chmod") == 0    ? &step->mode
           : strcmp(name, "platform") == 0 ? &step->platform
                                           : NULL;
}

/* `option` is without its dashes. */
static int apply_option(const struct keyword *keyword, const char *option, struct step *step,
                        pd_arena *arena, pd_error *err)
{
    const char *sign = strchrnul(option, '=');
    const char *value = *sign ? sign + 1 : sign;
    pd_autofree char *name = pd_strndup(option, (size_t)(sign - option));
    if (!takes_option(keyword, name) && !takes_option(keyword, option))
        return pd_fail(err, PD_INVALID_ARGUMENT, "%s --%.200s is not supported", keyword->name,
                       option);
    if (strcmp(name, "mount") == 0)
        return mount_read(value, step, arena, err);
    const char **text = text_option(step, name);
    if (text && (*text || !*value))
        return pd_fail(err, PD_INVALID_ARGUMENT, "%s takes --%s once, as --%s=VALUE", keyword->name,
                       name, name);
    if (text)
        *text = value;
    if (strcmp(name, "unpack") == 0)
        step->unpacks = strcasecmp(value, "false") != 0;
    return 0;
}

static int read_options(const struct keyword *keyword, struct instruction *instruction,
                        pd_error *err)
{
    for (const char *option; (option = pd_text_after(instruction->rest, "--"));) {
        size_t length = word_length(option, instruction->lines->escape);
        instruction->rest = skip_blanks(option + length);
        if (length == 0)
            break;
        if (apply_option(keyword, pd_arena_copy(instruction->arena, option, length),
                         &instruction->step, instruction->arena, err) < 0)
            return -1;
    }
    return 0;
}

static int read_instruction(struct instruction *instruction, pd_error *err)
{
    struct step *step = &instruction->step;
    if (!pd_utf8_valid(instruction->rest, strlen(instruction->rest)))
        return pd_fail(err, PD_INVALID_ARGUMENT, "it is not UTF-8; save the file as UTF-8");
    step->text = step_summary(instruction->rest, instruction->arena);
    const struct keyword *keyword = read_keyword(instruction, err);
    if (!keyword)
        return -1;
    step->kind = keyword->kind;
    step->unpacks = step->is_add = strcmp(keyword->name, "ADD") == 0;
    if (read_options(keyword, instruction, err) < 0)
        return -1;
    if (!*instruction->rest)
        return pd_fail(err, PD_INVALID_ARGUMENT, "%s needs an argument", keyword->name);
    return keyword->read(instruction, err) < 0 ? pd_wrap(err, "%s", keyword->name) : 0;
}

static int begin_stage(struct recipe *recipe, const char *name, pd_error *err)
{
    if (recipe->stage_count == RECIPE_MAX_STAGES)
        return pd_fail(err, PD_INVALID_ARGUMENT, "there are more than %d stages",
                       RECIPE_MAX_STAGES);
    if (name && recipe_find_stage(recipe, name))
        return pd_fail(err, PD_INVALID_ARGUMENT, "an earlier stage is named '%.100s' too", name);
    recipe->stages[recipe->stage_count++].name = name;
    return 0;
}

static int place(struct recipe *recipe, const struct instruction *instruction, pd_error *err)
{
    const struct step *step = &instruction->step;
    if (step->kind == STEP_FROM && begin_stage(recipe, instruction->stage_name, err) < 0)
        return -1;
    if (recipe->stage_count == 0 && step->kind != STEP_ARG)
        return pd_fail(err, PD_INVALID_ARGUMENT, "only ARG may come before the first FROM");
    stage_add(recipe->stage_count ? &recipe->stages[recipe->stage_count - 1] : &recipe->preamble,
              step, instruction->arena);
    return 0;
}

int dockerfile_parse(const void *data, size_t length, pd_arena *arena, struct recipe *recipe,
                     pd_error *err)
{
    struct lines lines;
    if (lines_open(&lines, data, length, arena, err) < 0)
        return -1;
    recipe->escape = lines.escape;
    for (unsigned count = 0;; count++) {
        struct instruction instruction = {.lines = &lines, .arena = arena};
        instruction.rest = lines_next(&lines, &instruction.step.line);
        if (!instruction.rest)
            break;
        if (count == RECIPE_MAX_STEPS)
            return pd_fail(err, PD_INVALID_ARGUMENT, "line %u: there are more than %d instructions",
                           instruction.step.line, RECIPE_MAX_STEPS);
        /* It looks like a space in the error too, which would then make no sense. */
        const char *hint =
            strstr(instruction.rest, PD_NO_BREAK_SPACE) ? ", which has a no-break space" : "";
        if (read_instruction(&instruction, err) < 0 || place(recipe, &instruction, err) < 0)
            return pd_wrap(err, "line %u%s", instruction.step.line, hint);
    }
    return recipe->stage_count ? 0 : pd_fail(err, PD_INVALID_ARGUMENT, "it has no FROM");
}
