#include "services/template-builder/steps/scope.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "common/base/text.h"
#include "common/message/message.h"
#include "services/template-builder/context/select.h"
#include "services/template-builder/dockerfile/declare.h"
#include "services/template-builder/steps/accounts.h"

#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
#define MAX_CONFIG (256 * PD_KIB)

/* Sets a repeated field of text to a list. */
#define SET_WORDS(config, field, words)                                                            \
    ((config)->field = (words).items, (config)->n_##field = (words).count)

typedef Paddock__V1__TemplateConfig TemplateConfig;

static const char *get_variable(const void *user, const char *name)
{
    const struct scope *scope = user;
    const char *value = pd_string_map_get(PD_STRING_MAP(scope->disk.config, env), name);
    if (value || (value = words_get(&scope->arguments, name)))
        return value;
    if (strcmp(name, "HOME") == 0 && !scope->step->line)
        return accounts_usual_home(scope_user(scope), scope->arena);
    return strcmp(name, "PATH") == 0 ? DEFAULT_PATH : NULL;
}

/* Its maps and its list of ports can be added to. */
static TemplateConfig *copy_config(const TemplateConfig *given, pd_arena *arena)
{
    TemplateConfig *config = pd_message_new(arena, &paddock__v1__template_config__descriptor);
    if (!given)
        return config;
    *config = *given;
    config->n_env = config->n_labels = 0;
    pd_message_put_all(&config->base, "env", PD_STRING_MAP(given, env), arena);
    pd_message_put_all(&config->base, "labels", PD_STRING_MAP(given, labels), arena);
    struct words ports = {0};
    words_add_all(&ports, given->exposed_ports, given->n_exposed_ports, arena);
    SET_WORDS(config, exposed_ports, ports);
    return config;
}

struct scope *scope_new(const struct recipe *recipe, const struct disk *base,
                        const struct scope *parent, pd_arena *arena)
{
    struct scope *scope = pd_arena_new(arena, struct scope);
    *scope = (struct scope){recipe, arena, *base, .skips_cache = recipe->given->skip_cache};
    TemplateConfig *config = scope->disk.config = copy_config(base->config, arena);
    if (config->n_start_argv > 0 && !*config->start_user) {
        config->start_user = (char *)scope_user(scope);
        config->start_workdir = config->workdir;
    }
    scope->variables =
        (struct variables){get_variable, scope, EXPANSION_BUDGET / (int64_t)recipe->stage_count};
    if (parent) {
        words_add_all(&scope->arguments, parent->arguments.items, parent->arguments.count, arena);
        scope->has_command = parent->has_command;
        scope->healthcheck = parent->healthcheck;
    }
    return scope;
}

const char *scope_expand(struct scope *scope, const char *word, pd_error *err)
{
    if (scope->step->line)
        return expand_word(word, scope->recipe->escape, &scope->variables, scope->arena, err);
    return scope->step->kind == STEP_ENV ? expand_text(word, &scope->variables, scope->arena, err)
                                         : word;
}

const char *scope_user(const struct scope *scope)
{
    return *scope->disk.config->user ? scope->disk.config->user : "root";
}

const char *scope_runner(const struct scope *scope)
{
    return scope->step->user ? scope->step->user : scope_user(scope);
}

const char *scope_locate(const struct scope *scope, const char *path)
{
    const char *directory = scope->disk.config->workdir;
    if (!*directory && !scope->step->line)
        directory = accounts_usual_home(scope_user(scope), scope->arena);
    return path_clean(directory, path, scope->arena);
}

static struct words for_shell(const struct scope *scope, const char *command)
{
    static char *const usual[] = {"/bin/sh", "-c"};
    const TemplateConfig *config = scope->disk.config;
    struct words argv = {0};
    if (config->n_shell > 0)
        words_add_all(&argv, config->shell, config->n_shell, scope->arena);
    else
        words_add_all(&argv, usual, PD_COUNT(usual), scope->arena);
    words_add(&argv, command, scope->arena);
    return argv;
}

struct words scope_argv(const struct scope *scope, const struct step *step)
{
    return step->for_shell ? for_shell(scope, step->words.items[0]) : step->words;
}

static void set_pair(struct scope *scope, bool is_env, const char *name, const char *value)
{
    TemplateConfig *config = scope->disk.config;
    pd_string_map map = is_env ? PD_STRING_MAP(config, env) : PD_STRING_MAP(config, labels);
    for (size_t i = map.count; i-- > 0;) {
        if (strcmp(map.pairs[i]->key, name) == 0) {
            map.pairs[i]->value = (char *)value;
            return;
        }
    }
    pd_message_put(&config->base, is_env ? "env" : "labels", name, value, scope->arena);
}

/* All words are expanded first, so none sees what another sets. */
static int apply_pairs(struct scope *scope, bool is_env, pd_error *err)
{
    const struct words *given = &scope->step->words;
    const char **words = pd_arena_array(scope->arena, given->count, sizeof *words);
    for (size_t i = 0; i < given->count; i++)
        if (!(words[i] = scope_expand(scope, given->items[i], err)))
            return -1;
    for (size_t i = 0; i < given->count; i += 2) {
        if (!*words[i] || (is_env && strchr(words[i], '=')))
            return pd_fail(err, PD_INVALID_ARGUMENT, "'%.100s' cannot be a name", words[i]);
        set_pair(scope, is_env, words[i], words[i + 1]);
    }
    return 0;
}

static int expose(struct scope *scope, char *port, pd_error *err)
{
    TemplateConfig *config = scope->disk.config;
    if (!isdigit((unsigned char)*port) || config->n_exposed_ports >= MAX_VARIABLES)
        return pd_fail(err, PD_INVALID_ARGUMENT, "'%.100s' is no port, or one too many", port);
    pd_text_lower(port);
    if (!strchr(port, '/'))
        port = pd_arena_format(scope->arena, "%s/tcp", port);
    struct words ports = {config->exposed_ports, config->n_exposed_ports};
    for (size_t i = 0; i < ports.count; i++)
        if (strcmp(ports.items[i], port) == 0)
            return 0;
    words_add(&ports, port, scope->arena);
    SET_WORDS(config, exposed_ports, ports);
    return 0;
}

static int apply_expose(struct scope *scope, pd_error *err)
{
    for (size_t i = 0; i < scope->step->words.count; i++) {
        char *rest = (char *)scope_expand(scope, scope->step->words.items[i], err);
        if (!rest)
            return -1;
        for (char *port; (port = strtok_r(rest, " \t", &rest));)
            if (expose(scope, port, err) < 0)
                return -1;
    }
    return 0;
}

static int apply_place(struct scope *scope, pd_error *err)
{
    const char *word = scope_expand(scope, scope->step->words.items[0], err);
    if (!word)
        return -1;
    if (strlen(word) >= PATH_MAX)
        return pd_fail(err, PD_INVALID_ARGUMENT, "'%.100s...' is too long", word);
    if (scope->step->kind == STEP_USER)
        scope->disk.config->user = (char *)word;
    else if (!scope->step->line && strcmp(word, "~") == 0)
        scope->disk.config->workdir = "";
    else
        scope->disk.config->workdir = (char *)scope_locate(scope, word);
    return 0;
}

static void apply_command(struct scope *scope)
{
    TemplateConfig *config = scope->disk.config;
    struct words argv = scope_argv(scope, scope->step);
    scope->has_command = true;
    if (scope->step->kind == STEP_CMD) {
        SET_WORDS(config, cmd, argv);
        scope->has_own_cmd = true;
        return;
    }
    SET_WORDS(config, entrypoint, argv);
    if (!scope->has_own_cmd)
        config->n_cmd = 0;
}

static int apply_kind(struct scope *scope, pd_error *err)
{
    const struct step *step = scope->step;
    switch (step->kind) {
    case STEP_ARG:
        return declare_arguments(scope->recipe, step, &scope->variables, &scope->arguments,
                                 scope->arena, err);
    case STEP_ENV:
    case STEP_LABEL:
        return apply_pairs(scope, step->kind == STEP_ENV, err);
    case STEP_EXPOSE:
        return apply_expose(scope, err);
    case STEP_USER:
    case STEP_WORKDIR:
        return apply_place(scope, err);
    case STEP_SHELL:
        SET_WORDS(scope->disk.config, shell, step->words);
        return 0;
    case STEP_CMD:
    case STEP_ENTRYPOINT:
        apply_command(scope);
        return 0;
    case STEP_HEALTHCHECK:
        scope->healthcheck = scope_argv(scope, step);
        return 0;
    default:
        return 0;
    }
}

int scope_apply(struct scope *scope, pd_error *err)
{
    scope->skips_cache |= scope->step->skip_cache;
    if (apply_kind(scope, err) < 0)
        return -1;
    const TemplateConfig *config = scope->disk.config;
    if (config->n_env + config->n_labels > MAX_VARIABLES ||
        protobuf_c_message_get_packed_size(&config->base) > MAX_CONFIG)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "a template has at most %d variables and labels, and %zu KiB of settings",
                       MAX_VARIABLES, MAX_CONFIG / PD_KIB);
    return 0;
}

void scope_finish(struct scope *scope)
{
    const Paddock__V1__Recipe *given = scope->recipe->given;
    TemplateConfig *config = scope->disk.config;
    struct words start = {config->start_argv, config->n_start_argv};
    struct words ready = {config->ready_argv, config->n_ready_argv};
    if (*given->start_command || scope->has_command)
        config->start_user = config->start_workdir = "";
    if (*given->start_command) {
        start = for_shell(scope, given->start_command);
        ready = (struct words){0};
    } else if (scope->has_command) {
        start = (struct words){0};
        words_add_all(&start, config->entrypoint, config->n_entrypoint, scope->arena);
        words_add_all(&start, config->cmd, config->n_cmd, scope->arena);
        ready = start.count > 0 ? scope->healthcheck : start;
    }
    if (*given->ready_command)
        ready = for_shell(scope, given->ready_command);
    SET_WORDS(config, start_argv, start);
    SET_WORDS(config, ready_argv, ready);
}
