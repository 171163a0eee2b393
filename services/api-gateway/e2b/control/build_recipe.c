#include "services/api-gateway/e2b/control/build_recipe.h"

#include <string.h>
#include <strings.h>

#include "common/base/text.h"
#include "common/message/message.h"
#include "common/message/time.h"
#include "e2b/templates.pb-c.h"
#include "services/api-gateway/e2b/control/settings.h"
#include "services/api-gateway/e2b/control/template_forms.h"
#include "services/api-gateway/e2b/errors.h"

#define READY_TIMEOUT_MS 600000
#define BASE_PHASE PADDOCK__V1__BUILD_PHASE__BUILD_PHASE_BASE
#define START_PHASE PADDOCK__V1__BUILD_PHASE__BUILD_PHASE_START
/* What E2B gives a build from an image. One from a template has that template's. */
enum { DEFAULT_VCPUS = 2, DEFAULT_MEMORY_MIB = 1024 };
enum { MAX_OWN_STEPS = 6, MAX_STEPS = 990 };

__asm__(".pushsection .rodata\n"
        "prepare_script: .incbin \"" BUILD_SCRIPTS "/prepare.sh\"\n.byte 0\n"
        "finish_script: .incbin \"" BUILD_SCRIPTS "/finish.sh\"\n.byte 0\n"
        ".popsection");
extern char prepare_script[], finish_script[];

typedef Paddock__V1__Recipe Recipe;
typedef Paddock__V1__Step Step;

static void make_run(Step *step, char *command, char *user, pd_arena *arena)
{
    step->kind_case = PADDOCK__V1__STEP__KIND_RUN;
    step->run = pd_message_new(arena, &paddock__v1__step__run__descriptor);
    step->run->command = command;
    step->run->user = user;
}

static void make_user(Step *step, char *name, pd_arena *arena)
{
    step->kind_case = PADDOCK__V1__STEP__KIND_USER;
    step->user = pd_message_new(arena, &paddock__v1__step__user__descriptor);
    step->user->name = name;
    step->user->create = true;
}

static void make_workdir(Step *step, char *path)
{
    step->kind_case = PADDOCK__V1__STEP__KIND_WORKDIR;
    step->workdir = path;
}

static void make_shell(Step *step, char **argv, size_t count, pd_arena *arena)
{
    step->kind_case = PADDOCK__V1__STEP__KIND_SHELL;
    step->shell = pd_message_new(arena, &paddock__v1__step__shell__descriptor);
    step->shell->argv = argv;
    step->shell->n_argv = count;
}

static char *optional_argument(const E2b__BuildStep *given, size_t index)
{
    return index < given->n_args ? given->args[index] : "";
}

static int read_run(const E2b__BuildStep *given, pd_arena *arena, Step *step, pd_error *err)
{
    (void)err;
    make_run(step, given->args[0], optional_argument(given, 1), arena);
    return 0;
}

static int read_user(const E2b__BuildStep *given, pd_arena *arena, Step *step, pd_error *err)
{
    (void)err;
    make_user(step, given->args[0], arena);
    return 0;
}

static int read_workdir(const E2b__BuildStep *given, pd_arena *arena, Step *step, pd_error *err)
{
    (void)arena, (void)err;
    make_workdir(step, given->args[0]);
    return 0;
}

static int read_env(const E2b__BuildStep *given, pd_arena *arena, Step *step, pd_error *err)
{
    (void)err;
    step->kind_case = PADDOCK__V1__STEP__KIND_ENV;
    Paddock__V1__Step__Env *env = step->env =
        pd_message_new(arena, &paddock__v1__step__env__descriptor);
    env->n_variables = given->n_args / 2;
    env->variables = pd_arena_array(arena, env->n_variables, sizeof(void *));
    for (size_t i = 0; i < env->n_variables; i++) {
        env->variables[i] = pd_message_new(arena, &paddock__v1__step__env__variable__descriptor);
        env->variables[i]->name = given->args[2 * i];
        env->variables[i]->value = given->args[2 * i + 1];
    }
    return 0;
}

/* The client has matched any pattern, and the archive holds only the matches. They keep their
 * paths below the folder in which the pattern begins. */
static char *copy_root(char *source, pd_arena *arena)
{
    const char *slash = NULL;
    for (const char *at = source; *at; at++) {
        if (*at == '\\' && at[1])
            at++;
        else if (*at == '/')
            slash = at;
        else if (strchr("*?[{", *at))
            return slash ? pd_arena_copy(arena, source, (size_t)(slash - source) + 1) : ".";
    }
    return source;
}

static int read_mode(const char *text, uint32_t *mode, pd_error *err)
{
    for (const char *at = text; *at >= '0' && *at <= '7' && *mode <= 0777; at++) {
        *mode = *mode * 8 + (uint32_t)(*at - '0');
        if (!at[1] && *mode > 0)
            return 0;
    }
    return pd_fail(err, PD_INVALID_ARGUMENT, "the mode must be octal, from 1 to 7777, not '%.20s'",
                   text);
}

static int read_copy(const E2b__BuildStep *given, pd_arena *arena, Step *step, pd_error *err)
{
    if (!*given->fileshash)
        return pd_fail(err, PD_INVALID_ARGUMENT, "filesHash is missing");
    step->kind_case = PADDOCK__V1__STEP__KIND_COPY;
    Paddock__V1__Step__Copy *copy = step->copy =
        pd_message_new(arena, &paddock__v1__step__copy__descriptor);
    copy->sources = pd_arena_new(arena, char *);
    copy->sources[copy->n_sources++] = copy_root(given->args[0], arena);
    copy->destination = given->args[1];
    copy->owner = optional_argument(given, 2);
    copy->upload = given->fileshash;
    step->title = pd_arena_format(arena, "COPY %s %s", given->args[0], given->args[1]);
    const char *mode = optional_argument(given, 3);
    return *mode ? read_mode(mode, &copy->mode, err) : 0;
}

static const struct kind {
    const char *type;
    size_t least, most; /* arguments */
    const char *usage;
    int (*read)(const E2b__BuildStep *given, pd_arena *arena, Step *step, pd_error *err);
} kinds[] = {
    {"RUN", 1, 2, "a command, and perhaps a user", read_run},
    {"COPY", 2, 4, "a source, a destination, and perhaps an owner and a mode", read_copy},
    {"ENV", 2, SIZE_MAX, "names and values in turn", read_env},
    {"WORKDIR", 1, 1, "one path", read_workdir},
    {"USER", 1, 1, "one name", read_user},
};

/* The builder refuses blank arguments too, but by a place in the list that counts our own steps. */
static bool arguments_fit(const E2b__BuildStep *given, const struct kind *kind)
{
    bool in_pairs = kind->read == read_env;
    if (given->n_args < kind->least || given->n_args > kind->most ||
        (in_pairs && given->n_args % 2))
        return false;
    for (size_t i = 0; i < (in_pairs ? given->n_args : kind->least); i += in_pairs ? 2 : 1)
        if (!given->args[i][strspn(given->args[i], " \t\r\n")])
            return false;
    return true;
}

static int read_step(const E2b__BuildStep *given, pd_arena *arena, Step *step, pd_error *err)
{
    step->skip_cache = given->force;
    for (const struct kind *kind = kinds; kind < kinds + PD_COUNT(kinds); kind++) {
        if (strcasecmp(given->type, kind->type) != 0)
            continue;
        if (!arguments_fit(given, kind))
            return pd_fail(err, PD_INVALID_ARGUMENT, "%s takes %s", kind->type, kind->usage);
        return kind->read(given, arena, step, err);
    }
    return pd_fail(err, PD_INVALID_ARGUMENT,
                   "'%.40s' is no type of step: use RUN, COPY, ENV, WORKDIR or USER", given->type);
}

static Step *add_step(Recipe *recipe, Paddock__V1__BuildPhase phase, char *title, pd_arena *arena)
{
    Step *step = pd_message_new(arena, &paddock__v1__step__descriptor);
    step->phase = phase;
    step->title = title;
    return recipe->steps[recipe->n_steps++] = step;
}

/* A template is taken as it is, but as with E2B, its steps too start as `user`. */
static void add_opening(Recipe *recipe, bool is_image, pd_arena *arena)
{
    static char *plain[] = {"/bin/sh", "-c"};
    static char *login[] = {"/bin/bash", "-l", "-c"};
    if (is_image)
        make_workdir(add_step(recipe, BASE_PHASE, "", arena), "~");
    if (recipe->from_case == PADDOCK__V1__RECIPE__FROM_IMAGE) {
        make_shell(add_step(recipe, BASE_PHASE, "", arena), plain, PD_COUNT(plain), arena);
        make_run(add_step(recipe, BASE_PHASE, "Preparing the image", arena), prepare_script, "root",
                 arena);
    }
    make_shell(add_step(recipe, BASE_PHASE, "", arena), login, PD_COUNT(login), arena);
    make_user(add_step(recipe, BASE_PHASE, "Setting up the default user", arena), "user", arena);
}

static int add_steps(const E2b__StartBuildBody *start, Recipe *recipe, pd_arena *arena,
                     pd_error *err)
{
    if (start->n_steps > MAX_STEPS)
        return pd_fail(err, PD_INVALID_ARGUMENT, "a build has at most %d steps", MAX_STEPS);
    recipe->steps = pd_arena_array(arena, start->n_steps + MAX_OWN_STEPS, sizeof(void *));
    add_opening(recipe, *start->fromimage, arena);
    for (size_t i = 0; i < start->n_steps; i++) {
        Step *step = add_step(recipe, PADDOCK__V1__BUILD_PHASE__BUILD_PHASE_UNSPECIFIED, "", arena);
        if (read_step(start->steps[i], arena, step, err) < 0)
            return pd_wrap(err, "step %zu", i + 1);
    }
    make_run(add_step(recipe, START_PHASE, "Handing the files to the default user", arena),
             finish_script, "root", arena);
    return 0;
}

static int read_login(const E2b__RegistryLogin *login, Paddock__V1__RegistryCredentials *result,
                      pd_error *err)
{
    if (pd_text_equal(login->type, "aws"))
        return e2b_unsupported("AWS keys as a registry's login (give the user AWS, with the "
                               "password from `aws ecr get-login-password`)",
                               err);
    bool is_google = pd_text_equal(login->type, "gcp");
    if (!is_google && !pd_text_equal(login->type, "registry"))
        return pd_fail(err, PD_INVALID_ARGUMENT, "its type must be registry or gcp");
    /* The SDKs send the key's file as it was saved. */
    char *key = (char *)pd_text_unmarked(login->serviceaccountjson);
    result->username = is_google ? "_json_key" : login->username;
    result->password = is_google ? key : login->password;
    if (!*result->username || !*result->password)
        return pd_fail(err, PD_INVALID_ARGUMENT, "it needs %s",
                       is_google ? "serviceAccountJson" : "a username and a password");
    return 0;
}

static bool is_default_image(const char *reference)
{
    return pd_text_equal(reference, "e2bdev/base") ||
           pd_text_equal(reference, "e2bdev/base:latest");
}

static int read_base(const E2b__StartBuildBody *start, Recipe *recipe, pd_arena *arena,
                     pd_error *err)
{
    const E2b__RegistryLogin *login = start->fromimageregistry;
    if (!*start->fromimage == !*start->fromtemplate)
        return pd_fail(err, PD_INVALID_ARGUMENT, "give either fromImage or fromTemplate");
    if (*start->fromtemplate && login)
        return pd_fail(err, PD_INVALID_ARGUMENT, "fromImageRegistry goes only with fromImage");
    /* The SDKs' default is the image of E2B's `base`, and ours needs no registry. */
    if (*start->fromtemplate || (is_default_image(start->fromimage) && !login)) {
        recipe->from_case = PADDOCK__V1__RECIPE__FROM_TEMPLATE;
        recipe->template_ =
            *start->fromimage ? "base" : e2b_template_name(start->fromtemplate, arena);
        return 0;
    }
    recipe->from_case = PADDOCK__V1__RECIPE__FROM_IMAGE;
    Paddock__V1__ImageSource *image = recipe->image =
        pd_message_new(arena, &paddock__v1__image_source__descriptor);
    image->reference = start->fromimage;
    if (!login)
        return 0;
    image->credentials = pd_message_new(arena, &paddock__v1__registry_credentials__descriptor);
    return read_login(login, image->credentials, err) < 0 ? pd_wrap(err, "fromImageRegistry") : 0;
}

Recipe *e2b_read_recipe(const json_t *body, pd_arena *arena, pd_error *err)
{
    E2b__StartBuildBody *start;
    Recipe *recipe = pd_message_new(arena, &paddock__v1__recipe__descriptor);
    if (e2b_decode(&e2b__start_build_body__descriptor, body, arena, &start, err) < 0 ||
        read_base(start, recipe, arena, err) < 0 || add_steps(start, recipe, arena, err) < 0)
        return NULL;
    recipe->shape = pd_message_new(arena, &paddock__v1__shape__descriptor);
    if (*start->fromimage) {
        recipe->shape->vcpus = DEFAULT_VCPUS;
        recipe->shape->memory_mib = DEFAULT_MEMORY_MIB;
    }
    recipe->skip_cache = start->force;
    recipe->start_command = start->startcmd;
    recipe->ready_command = start->readycmd;
    recipe->ready_timeout = pd_duration_new(arena, READY_TIMEOUT_MS);
    recipe->policy = pd_message_new(arena, &paddock__v1__network_policy__descriptor);
    recipe->policy->default_action = PADDOCK__V1__ACTION__ACTION_ALLOW;
    return recipe;
}

void e2b_settle_shape(Recipe *recipe, const Paddock__V1__Shape *drafted)
{
    Paddock__V1__Shape *shape = recipe->shape;
    if (!drafted)
        return;
    shape->vcpus = drafted->vcpus ? drafted->vcpus : shape->vcpus;
    shape->memory_mib = drafted->memory_mib ? drafted->memory_mib : shape->memory_mib;
    shape->disk_mib = drafted->disk_mib;
}
