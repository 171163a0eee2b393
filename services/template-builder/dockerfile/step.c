/* What the readers of Dockerfiles and of lists share. */
#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "common/base/text.h"
#include "services/template-builder/dockerfile/recipe.h"

enum { MAX_SUMMARY = 400 };

void stage_add(struct stage *stage, const struct step *step, pd_arena *arena)
{
    stage->steps = array_extend(stage->steps, stage->step_count, sizeof *step, arena);
    stage->steps[stage->step_count++] = *step;
}

const char *step_summary(const char *text, pd_arena *arena)
{
    char summary[MAX_SUMMARY + 8] = "";
    size_t length = 0;
    for (; *text && length < MAX_SUMMARY; text++) {
        if (!isspace((unsigned char)*text))
            summary[length++] = iscntrl((unsigned char)*text) ? '?' : *text;
        else if (!isspace((unsigned char)text[1]) && text[1])
            summary[length++] = ' ';
    }
    pd_utf8_repair(summary);
    return pd_arena_format(arena, "%s%s", summary, *text ? "..." : "");
}

Paddock__V1__BuildPhase step_phase(const struct step *step)
{
    if (step->phase)
        return step->phase;
    return step->number ? PADDOCK__V1__BUILD_PHASE__BUILD_PHASE_STEP
                        : PADDOCK__V1__BUILD_PHASE__BUILD_PHASE_BASE;
}

int step_check_local(const struct step *step, const char *source, pd_error *err)
{
    if (!step->is_add || (!strstr(source, "://") && !pd_text_after(source, "git@")))
        return 0;
    return pd_fail(err, PD_INVALID_ARGUMENT,
                   "a URL is not supported; fetch it in a RUN, with curl, wget or git");
}

const struct stage *recipe_find_stage(const struct recipe *recipe, const char *name)
{
    for (size_t i = 0; i < recipe->stage_count; i++)
        if (recipe->stages[i].name && strcasecmp(recipe->stages[i].name, name) == 0)
            return &recipe->stages[i];
    return NULL;
}
