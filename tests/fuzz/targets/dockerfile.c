/* Dockerfiles, recipes with listed steps, and the patterns and modes in them. */
#include <fnmatch.h>
#include <sys/stat.h>

#include "services/template-builder/dockerfile/expand.h"
#include "services/template-builder/dockerfile/mode.h"
#include "services/template-builder/dockerfile/pattern.h"
#include "services/template-builder/dockerfile/recipe.h"
#include "tests/fuzz/support/messages.h"

static const char *get_variable(const void *user, const char *name)
{
    (void)user;
    return strlen(name) % 3 == 0 ? NULL : strlen(name) % 3 == 1 ? "/usr/l\xc3\xb6/a.b.c" : "";
}

/* It may end up in messages, which take only UTF-8. A here-document may be any bytes. */
static void require_text(const char *text)
{
    require(!text || pd_utf8_valid(text, strlen(text)));
}

static void check_step(const struct step *step, char escape, pd_arena *arena)
{
    struct variables variables = {get_variable, .budget = PD_MIB};
    require_text(step->text);
    require(!step->text || !strchr(step->text, '\n'));
    require(step->words.count <= 2 * RECIPE_MAX_WORDS);
    for (size_t i = 0; i < step->words.count; i++) {
        const char *word = step->words.items[i];
        const char *expanded = expand_word(word, escape, &variables, arena, NULL);
        require_text(step->kind == STEP_RUN ? NULL : word);
        require_text(step->kind == STEP_RUN ? NULL : expanded);
    }
    for (size_t i = 0; i < step->heredoc_count; i++)
        expand_text(step->heredocs[i].body, &variables, arena, NULL);
    for (size_t i = 0; i < step->mount_count; i++)
        check_step(&step->mounts[i], escape, arena);
}

static const struct recipe *check_recipe(const Paddock__V1__Recipe *given, pd_arena *arena)
{
    pd_error err = {0};
    const struct recipe *recipe = recipe_read(given, arena, &err);
    if (!recipe) {
        fuzz_refused(&err);
        return NULL;
    }
    require(recipe->stage_count >= 1 && recipe->stage_count <= RECIPE_MAX_STAGES);
    for (const struct stage *stage = recipe->stages; stage < recipe->stages + recipe->stage_count;
         stage++) {
        require(stage->step_count >= 1 && stage->steps[0].kind == STEP_FROM);
        for (size_t i = 0; i < stage->step_count; i++) {
            /* Or a build would never end. */
            require(!stage->steps[i].source.stage || stage->steps[i].source.stage < stage);
            check_step(&stage->steps[i], recipe->escape, arena);
        }
    }
    return recipe;
}

static const struct recipe *read_file(fuzz_bytes text, pd_arena *arena)
{
    Paddock__V1__Recipe *given = pd_message_new(arena, &paddock__v1__recipe__descriptor);
    given->dockerfile = (ProtobufCBinaryData){text.length, (uint8_t *)text.data};
    given->context = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";
    return check_recipe(given, arena);
}

/* It must mean the same when it has been saved on Windows. */
static bool file(fuzz_bytes input, pd_arena *arena)
{
    const struct recipe *plain = read_file(input, arena);
    if (!plain || input.length == 0 || fuzz_holds(input, "\r") ||
        fuzz_holds(input, PD_BYTE_ORDER_MARK))
        return plain;
    pd_autobuffer pd_buffer saved = {0};
    pd_buffer_append_text(&saved, PD_BYTE_ORDER_MARK);
    for (size_t i = 0; i < input.length; i++) {
        pd_buffer_append_text(&saved, input.data[i] == '\n' ? "\r" : "");
        pd_buffer_append(&saved, &input.data[i], 1);
    }
    const struct recipe *windows = read_file(fuzz_view(&saved), arena);
    require(windows && windows->step_count == plain->step_count &&
            windows->stage_count == plain->stage_count);
    return true;
}

static bool recipe(fuzz_bytes input, pd_arena *arena)
{
    const Paddock__V1__Recipe *given = fuzz_message(&paddock__v1__recipe__descriptor, input, arena);
    return given && check_recipe(given, arena);
}

/* A pattern and a text, on a line each. Where it can, fnmatch gives a second opinion. */
static bool pattern(fuzz_bytes input, pd_arena *arena)
{
    const char *glob = fuzz_line(&input, arena), *text = fuzz_line(&input, arena);
    for (const char *at = pd_arena_format(arena, "%s%s", glob, text); *at; at++)
        if (*at < ' ' || strchr("[\\", *at))
            return false;
    int64_t budget = (int64_t)PD_MIB;
    pd_autobuffer pd_buffer start = {0}, end = {0};
    pattern_trim_start(glob, text, true, &start, &budget);
    pattern_trim_end(glob, text, true, &end, &budget);
    bool matches = fnmatch(glob, text, 0) == 0;
    require(budget < 0 || !*text || (matches == !start.length && matches == !end.length));
    return matches;
}

static bool mode(fuzz_bytes input, pd_arena *arena)
{
    const char *change = fuzz_text(input, arena);
    uint32_t of_file = S_IFREG | 0640, of_folder = S_IFDIR | 0755;
    pd_error err = {0};
    int result = mode_apply(change, &of_file, &err);
    require(mode_apply(change, &of_folder, NULL) == result);
    if (result < 0)
        return fuzz_refused(&err);
    require((of_file & ~ALLPERMS) == S_IFREG && (of_folder & ~ALLPERMS) == S_IFDIR);
    return true;
}

static bool fuzz_one(fuzz_bytes input, pd_arena *arena)
{
    static const fuzz_mode modes[] = {
        {"file", file}, {"recipe", recipe}, {"pattern", pattern}, {"mode", mode}, {0}};
    return fuzz_choose(modes, input, arena);
}

FUZZ_PART("dockerfile", fuzz_one)
