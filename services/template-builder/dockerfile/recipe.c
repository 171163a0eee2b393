#include "services/template-builder/dockerfile/recipe.h"

#include <string.h>

#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/message/message.h"
#include "services/template-builder/dockerfile/declare.h"
#include "services/template-builder/dockerfile/list.h"
#include "services/template-builder/dockerfile/mode.h"
#include "services/template-builder/dockerfile/parse.h"

#ifdef __aarch64__
#define ARCHITECTURE "arm64"
#else
#define ARCHITECTURE "amd64"
#endif
#define PLATFORM "linux/" ARCHITECTURE
#define TEMPLATE_PREFIX "template://"
#define DEFAULT_TEMPLATE "base"

struct reading {
    struct recipe *recipe;
    struct variables globals;
    pd_arena *arena;
};

static int blame(const struct step *step, pd_error *err)
{
    if (step->phase)
        return pd_wrap(err, "%s", step->text);
    return step->line ? pd_wrap(err, "Dockerfile: line %u", step->line)
                      : pd_wrap(err, "step %u", step->number);
}

static const char *get_global(const void *recipe, const char *name)
{
    return words_get(&((const struct recipe *)recipe)->globals, name);
}

static int declare_globals(struct reading *reading, pd_error *err)
{
    static char *const predefined[] = {
        "TARGETPLATFORM=" PLATFORM, "TARGETOS=linux", "TARGETARCH=" ARCHITECTURE, "TARGETVARIANT=",
        "BUILDPLATFORM=" PLATFORM,  "BUILDOS=linux",  "BUILDARCH=" ARCHITECTURE,  "BUILDVARIANT=",
    };
    struct recipe *recipe = reading->recipe;
    words_add_all(&recipe->globals, predefined, PD_COUNT(predefined), reading->arena);
    for (size_t i = 0; i < recipe->preamble.step_count; i++) {
        const struct step *step = &recipe->preamble.steps[i];
        if (declare_arguments(recipe, step, &reading->globals, &recipe->globals, reading->arena,
                              err) < 0)
            return blame(step, err);
    }
    return 0;
}

static const char *expand_global(struct reading *reading, const char *word, pd_error *err)
{
    return expand_word(word, reading->recipe->escape, &reading->globals, reading->arena, err);
}

static int check_platform(struct reading *reading, const struct step *step, pd_error *err)
{
    const char *platform = expand_global(reading, step->platform, err);
    if (!platform)
        return -1;
    const char *architecture = pd_text_after(platform, "linux/");
    architecture = architecture ? architecture : platform;
    if (!*platform || pd_text_after(architecture, ARCHITECTURE) ||
        (strcmp(ARCHITECTURE, "amd64") == 0 && strcmp(architecture, "x86_64") == 0))
        return 0;
    return pd_fail(err, PD_INVALID_ARGUMENT,
                   "FROM --platform=%.100s is not supported; sandboxes here are " PLATFORM,
                   platform);
}

static int resolve_source(struct reading *reading, const struct stage *own, struct step *step,
                          pd_error *err)
{
    const char *name = expand_global(reading, step->from, err);
    if (!name)
        return -1;
    if (!*name)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "'%.100s' is empty; only an ARG before the first FROM counts here",
                       step->from);
    const struct stage *stage = recipe_find_stage(reading->recipe, name);
    uint64_t index;
    if (step->kind == STEP_COPY && pd_parse_unsigned(name, UINT32_MAX, &index, NULL) == 0)
        stage = index < reading->recipe->stage_count ? &reading->recipe->stages[index] : own;
    if (stage && stage >= own && step->kind == STEP_COPY)
        return pd_fail(err, PD_INVALID_ARGUMENT, "from=%.100s names no earlier stage", name);
    if (stage && stage < own) {
        step->source.stage = stage;
    } else if (!(step->source.template = pd_text_after(name, TEMPLATE_PREFIX))) {
        Paddock__V1__ImageSource *image =
            pd_message_new(reading->arena, &paddock__v1__image_source__descriptor);
        image->reference = (char *)name;
        image->pull_policy = reading->recipe->given->pull_policy;
        step->source.image = image;
    }
    return 0;
}

/* Finds a slip in a variable's syntax before any step has run. */
static int check_syntax(const struct reading *reading, const struct step *step, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    struct variables none = {.budget = EXPANSION_BUDGET};
    bool expands = step->kind == STEP_ARG || step->kind == STEP_ENV || step->kind == STEP_WORKDIR ||
                   step->kind == STEP_USER || step->kind == STEP_COPY || step->kind == STEP_LABEL ||
                   step->kind == STEP_EXPOSE;
    for (size_t i = 0; expands && i < step->words.count; i++) {
        const char *word = step->words.items[i];
        if (step->line ? !expand_word(word, reading->recipe->escape, &none, &arena, err)
                       : step->kind == STEP_ENV && !expand_text(word, &none, &arena, err))
            return -1;
    }
    for (size_t i = 0; i < step->heredoc_count; i++)
        if (step->heredocs[i].expands && !expand_text(step->heredocs[i].body, &none, &arena, err))
            return -1;
    uint32_t mode = 0;
    return step->mode && !strpbrk(step->mode, "$'\"") ? mode_apply(step->mode, &mode, err) : 0;
}

static int find_context(struct reading *reading, struct step *step, pd_error *err)
{
    struct recipe *recipe = reading->recipe;
    step->upload = step->upload ? step->upload : recipe->given->context;
    if (!*step->upload)
        return pd_fail(err, PD_INVALID_ARGUMENT, "there is no context to copy from; upload one");
    for (size_t i = 0; i < recipe->uploads.count; i++)
        if (strcmp(recipe->uploads.items[i], step->upload) == 0)
            return 0;
    words_add(&recipe->uploads, step->upload, reading->arena);
    return 0;
}

static int settle_words(struct reading *reading, const struct stage *stage, struct step *step,
                        pd_error *err)
{
    if (step->words.count + step->heredoc_count > RECIPE_MAX_WORDS)
        return pd_fail(err, PD_INVALID_ARGUMENT, "it has more than %d arguments", RECIPE_MAX_WORDS);
    if (check_syntax(reading, step, err) < 0 ||
        (step->platform && check_platform(reading, step, err) < 0))
        return -1;
    if (step->from)
        return resolve_source(reading, stage, step, err);
    return step->kind == STEP_COPY && step->words.count > 1 ? find_context(reading, step, err) : 0;
}

static int settle_step(struct reading *reading, const struct stage *stage, struct step *step,
                       pd_error *err)
{
    if (step->kind != STEP_FROM && !step->phase)
        step->number = ++reading->recipe->step_count;
    for (size_t i = 0; i < step->mount_count; i++)
        if (settle_words(reading, stage, &step->mounts[i], err) < 0)
            return pd_wrap(err, "RUN --mount");
    return settle_words(reading, stage, step, err);
}

/* The recipe's own `from` goes before the Dockerfile's. */
static void set_base(struct reading *reading, struct stage *stage)
{
    const Paddock__V1__Recipe *given = reading->recipe->given;
    struct source source = {.template = DEFAULT_TEMPLATE};
    if (given->from_case == PADDOCK__V1__RECIPE__FROM_IMAGE)
        source = (struct source){.image = given->image};
    else if (given->from_case == PADDOCK__V1__RECIPE__FROM_TEMPLATE && *given->template_)
        source.template = given->template_;
    else if (stage->step_count > 0)
        return;
    pd_autofree char *text =
        source.template ? pd_format("FROM " TEMPLATE_PREFIX "%s", source.template)
                        : pd_format("FROM %s", *source.image->reference ? source.image->reference
                                                                        : "an archive");
    struct step from = {STEP_FROM, .text = step_summary(text, reading->arena), .source = source};
    if (stage->step_count > 0)
        stage->steps[0] = from;
    else
        stage_add(stage, &from, reading->arena);
}

static int add_listed(struct reading *reading, struct stage *stage, pd_error *err)
{
    const Paddock__V1__Recipe *given = reading->recipe->given;
    if (given->n_steps > RECIPE_MAX_STEPS || given->n_args > MAX_VARIABLES)
        return pd_fail(err, PD_INVALID_ARGUMENT, "a recipe has at most %d steps and %d arguments",
                       RECIPE_MAX_STEPS, MAX_VARIABLES);
    for (size_t i = 0; i < given->n_steps; i++) {
        struct step step = {0};
        if (step_from_list(given->steps[i], reading->arena, &step, err) < 0)
            return pd_wrap(err, "steps[%zu]", i);
        stage_add(stage, &step, reading->arena);
    }
    return 0;
}

static int read_stages(struct reading *reading, pd_error *err)
{
    struct recipe *recipe = reading->recipe;
    const Paddock__V1__Recipe *given = recipe->given;
    if (given->dockerfile.len > 0 && dockerfile_parse(given->dockerfile.data, given->dockerfile.len,
                                                      reading->arena, recipe, err) < 0)
        return pd_wrap(err, "Dockerfile");
    size_t count = PD_MAX(recipe->stage_count, 1);
    if (*given->target) {
        const struct stage *target = recipe_find_stage(recipe, given->target);
        if (!target)
            return pd_fail(err, PD_INVALID_ARGUMENT, "the target '%.100s' names no stage",
                           given->target);
        count = (size_t)(target - recipe->stages) + 1;
    }
    set_base(reading, &recipe->stages[count - 1]);
    if (add_listed(reading, &recipe->stages[count - 1], err) < 0 ||
        declare_globals(reading, err) < 0)
        return -1;
    for (struct stage *stage = recipe->stages; stage < recipe->stages + count; stage++)
        for (size_t i = 0; i < stage->step_count; i++)
            if (settle_step(reading, stage, &stage->steps[i], err) < 0)
                return blame(&stage->steps[i], err);
    recipe->stage_count = count;
    return 0;
}

struct recipe *recipe_read(const Paddock__V1__Recipe *given, pd_arena *arena, pd_error *err)
{
    struct recipe *recipe = pd_arena_new(arena, struct recipe);
    *recipe = (struct recipe){given, '\\'};
    recipe->stages = pd_arena_array(arena, RECIPE_MAX_STAGES, sizeof *recipe->stages);
    struct reading reading = {recipe, {get_global, recipe, EXPANSION_BUDGET}, arena};
    pd_error cause;
    if (read_stages(&reading, &cause) == 0)
        return recipe;
    pd_error_set(err, PD_INVALID_ARGUMENT, PD_REASON_RECIPE_INVALID, "%s", cause.message);
    return NULL;
}
