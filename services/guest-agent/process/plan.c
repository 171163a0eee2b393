#include "services/guest-agent/process/plan.h"

#include <string.h>

#include "common/base/map.h"
#include "common/message/message.h"
#include "services/guest-agent/egress/variables.h"
#include "services/guest-agent/guest/path.h"

#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

struct environment {
    pd_map variables; /* from each name to "name=value" */
    pd_arena *arena;
    bool trusting;
};

static void environment_done(struct environment *environment)
{
    pd_map_done(&environment->variables, NULL);
}

static char *join(pd_arena *arena, const char *first, size_t length, char glue, const char *second)
{
    char *text = pd_arena_alloc(arena, length + strlen(second) + 2);
    memcpy(text, first, length);
    text[length] = glue;
    memcpy(text + length + 1, second, strlen(second) + 1);
    return text;
}

static void set(struct environment *environment, const char *name, const char *value)
{
    pd_map_put(&environment->variables, name,
               join(environment->arena, name, strlen(name), '=', value));
}

static int set_all(struct environment *environment, pd_string_map map, pd_error *err)
{
    for (size_t i = 0; i < map.count; i++) {
        const char *name = map.pairs[i]->key;
        if (!name[0] || strchr(name, '='))
            return pd_fail(err, PD_INVALID_ARGUMENT,
                           "'%s' cannot name a variable: a name is not empty and has no '='", name);
        const char *value = map.pairs[i]->value;
        set(environment, name,
            environment->trusting ? trust_variable_merge(name, value, environment->arena) : value);
    }
    return 0;
}

static void set_user(struct environment *environment, const struct user *user)
{
    set(environment, "HOME", user->home);
    set(environment, "USER", user->name);
    set(environment, "LOGNAME", user->name);
}

static char **find_programs(const char *name, const char *search, pd_arena *arena)
{
    size_t most = 1;
    for (const char *colon = search; (colon = strchr(colon, ':')); colon++)
        most++;
    char **programs = pd_arena_array(arena, most + 1, sizeof *programs);
    if (strchr(name, '/')) {
        programs[0] = pd_arena_strdup(arena, name);
        return programs;
    }
    for (size_t i = 0; i < most; i++) {
        size_t length = strcspn(search, ":");
        programs[i] = join(arena, length ? search : ".", PD_MAX(length, 1), '/', name);
        search += length + 1;
    }
    return programs;
}

/* What lies below the account's, the template's and the sandbox's. */
static struct environment environment_new(const struct defaults *defaults, pd_arena *arena)
{
    struct environment environment = {.arena = arena, .trusting = defaults->trusting};
    for (size_t i = 0; defaults->trusting && trust_variables[i].name; i++)
        set(&environment, trust_variables[i].name, trust_variables[i].value);
    set(&environment, "PATH", DEFAULT_PATH);
    return environment;
}

static char **list_variables(const struct environment *environment)
{
    pd_autofree void **values = pd_map_values(&environment->variables);
    return (char **)pd_arena_copy(environment->arena, values,
                                  (environment->variables.count + 1) * sizeof *values);
}

char **plan_shared_environment(const struct defaults *defaults, pd_arena *arena, pd_error *err)
{
    pd_cleanup(environment_done) struct environment environment = environment_new(defaults, arena);
    if (set_all(&environment, PD_STRING_MAP(defaults->given, template_env), err) < 0 ||
        set_all(&environment, PD_STRING_MAP(defaults->given, env), err) < 0)
        return NULL;
    return list_variables(&environment);
}

static int plan_environment(const Command *command, const struct defaults *defaults,
                            bool is_default, pd_arena *arena, struct plan *plan, pd_error *err)
{
    const ActivateRequest *sandbox = defaults->given;
    pd_cleanup(environment_done) struct environment environment = environment_new(defaults, arena);
    if (command->terminal)
        set(&environment, "TERM", "xterm-256color");
    /* What a template says of its own user is wrong for another. */
    if (is_default)
        set_user(&environment, &plan->user);
    if (set_all(&environment, PD_STRING_MAP(sandbox, template_env), err) < 0)
        return -1;
    if (!is_default)
        set_user(&environment, &plan->user);
    if (set_all(&environment, PD_STRING_MAP(sandbox, env), err) < 0 ||
        set_all(&environment, PD_STRING_MAP(command, env), err) < 0)
        return -1;

    plan->environment = list_variables(&environment);
    const char *path = pd_map_get(&environment.variables, "PATH");
    plan->programs = find_programs(plan->argv[0], path + strlen("PATH="), arena);
    return 0;
}

static int plan_arguments(const Command *command, pd_arena *arena, struct plan *plan, pd_error *err)
{
    if (command->n_argv == 0 || command->argv[0].len == 0)
        return pd_fail(err, PD_INVALID_ARGUMENT, "argv is empty; name a program to run");
    plan->argv = pd_arena_array(arena, command->n_argv + 1, sizeof *plan->argv);
    for (size_t i = 0; i < command->n_argv; i++)
        if (pd_bytes_to_text(command->argv[i], "an argument", arena, &plan->argv[i], err) < 0)
            return -1;
    return 0;
}

static bool is_default_user(const struct user *user, const struct defaults *defaults,
                            const struct accounts *accounts)
{
    struct user usual;
    return accounts_find_user(accounts, defaults_user(defaults, ""), &usual, NULL) == 0 &&
           usual.uid == user->uid;
}

int plan_command(const Command *command, const struct defaults *defaults,
                 const struct accounts *accounts, pd_arena *arena, struct plan *plan, pd_error *err)
{
    if (plan_arguments(command, arena, plan, err) < 0 ||
        accounts_find_user(accounts, defaults_user(defaults, command->user), &plan->user, err) < 0)
        return -1;
    plan->groups = accounts_groups_of(accounts, &plan->user, &plan->group_count, arena);

    ProtobufCBinaryData directory = command->cwd;
    plan->directory_required = directory.len > 0;
    bool is_default = is_default_user(&plan->user, defaults, accounts);
    if (directory.len == 0 && is_default)
        directory = pd_bytes_of(defaults->given->workdir);
    plan->directory = path_resolve(directory, plan->user.home, arena, err);
    return plan->directory ? plan_environment(command, defaults, is_default, arena, plan, err) : -1;
}
