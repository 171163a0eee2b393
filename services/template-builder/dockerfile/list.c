#include "services/template-builder/dockerfile/list.h"

#include <string.h>

#include "common/base/buffer.h"

static const char *unless_empty(const char *text)
{
    return *text ? text : NULL;
}

static void take_copy(const Paddock__V1__Step__Copy *copy, pd_arena *arena, struct step *step)
{
    words_add_all(&step->words, copy->sources, copy->n_sources, arena);
    words_add(&step->words, copy->destination, arena);
    step->user = unless_empty(copy->owner);
    step->mode = copy->mode ? pd_arena_format(arena, "%o", copy->mode) : NULL;
    step->upload = unless_empty(copy->upload);
}

/* The instruction that it stands for, or NULL. */
static const char *take_kind(const Paddock__V1__Step *given, pd_arena *arena, struct step *step)
{
    switch (given->kind_case) {
    case PADDOCK__V1__STEP__KIND_RUN:
        *step = (struct step){STEP_RUN, .for_shell = true, .user = unless_empty(given->run->user)};
        words_add(&step->words, given->run->command, arena);
        return "RUN";
    case PADDOCK__V1__STEP__KIND_COPY:
        step->kind = STEP_COPY;
        take_copy(given->copy, arena, step);
        return "COPY";
    case PADDOCK__V1__STEP__KIND_ENV:
        step->kind = STEP_ENV;
        for (size_t i = 0; i < given->env->n_variables; i++) {
            words_add(&step->words, given->env->variables[i]->name, arena);
            words_add(&step->words, given->env->variables[i]->value, arena);
        }
        return "ENV";
    case PADDOCK__V1__STEP__KIND_WORKDIR:
        step->kind = STEP_WORKDIR;
        words_add(&step->words, given->workdir, arena);
        return "WORKDIR";
    case PADDOCK__V1__STEP__KIND_USER:
        *step = (struct step){STEP_USER, .creates = given->user->create};
        words_add(&step->words, given->user->name, arena);
        return "USER";
    case PADDOCK__V1__STEP__KIND_SHELL:
        step->kind = STEP_SHELL;
        words_add_all(&step->words, given->shell->argv, given->shell->n_argv, arena);
        return "SHELL";
    default:
        return NULL;
    }
}

static int check_words(const struct step *step, const char *keyword, pd_error *err)
{
    if (step->words.count < (step->kind == STEP_COPY ? 2 : 1))
        return pd_fail(err, PD_INVALID_ARGUMENT, "%s has an empty list", keyword);
    for (size_t i = 0; i < step->words.count; i += step->kind == STEP_ENV ? 2 : 1)
        if (!*skip_blanks(step->words.items[i]))
            return pd_fail(err, PD_INVALID_ARGUMENT, "%s has an empty argument", keyword);
    return 0;
}

int step_from_list(const Paddock__V1__Step *given, pd_arena *arena, struct step *step,
                   pd_error *err)
{
    const char *keyword = take_kind(given, arena, step);
    if (!keyword)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "it has none of run, copy, env, workdir, user and shell");
    if (given->phase && given->phase != PADDOCK__V1__BUILD_PHASE__BUILD_PHASE_BASE &&
        given->phase != PADDOCK__V1__BUILD_PHASE__BUILD_PHASE_START)
        return pd_fail(err, PD_INVALID_ARGUMENT, "its phase must be BASE, START or none");
    step->phase = given->phase;
    step->is_quiet = given->phase && !*given->title;
    step->skip_cache = given->skip_cache;
    pd_autobuffer pd_buffer text = {0};
    pd_buffer_append_text(&text, keyword);
    for (size_t i = 0; i < step->words.count; i++)
        pd_buffer_printf(&text, "%c%s", step->kind == STEP_ENV && i % 2 ? '=' : ' ',
                         step->words.items[i]);
    step->text = step_summary(*given->title ? given->title : pd_buffer_text(&text), arena);
    return check_words(step, keyword, err);
}
