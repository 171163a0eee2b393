#include "common/config/config.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/base/user_text.h"
#include "common/config/options.h"

static const pd_option config_option = {
    .key = "config",
    .type = PD_OPTION_TEXT,
    .help = "A YAML file with any of the keys below. Given again, the later file wins.",
};

/* The first item is the config file's own option. */
static pd_settings gather(const pd_option_group *groups, size_t group_count, const char **path,
                          pd_arena *arena)
{
    size_t total = 1;
    for (size_t i = 0; i < group_count; i++)
        for (const pd_option *option = groups[i].options; option->key; option++)
            total++;

    pd_settings settings = {pd_arena_array(arena, total, sizeof(pd_setting)), 1, arena};
    settings.items[0] = (pd_setting){.option = &config_option, .value = path};
    for (size_t i = 0; i < group_count; i++)
        for (const pd_option *option = groups[i].options; option->key; option++)
            settings.items[settings.count++] = (pd_setting){
                .option = option, .value = (char *)groups[i].settings + option->offset};
    return settings;
}

static int read_defaults(const pd_settings *settings, pd_error *err)
{
    for (size_t i = 0; i < settings->count; i++) {
        pd_setting *setting = &settings->items[i];
        const char *fallback = setting->option->fallback;
        if (fallback && pd_setting_assign(setting, fallback, settings->arena, err) < 0)
            return pd_wrap(err, "the default of %s", setting->option->key);
    }
    return 0;
}

static int read_environment(const pd_settings *settings, pd_error *err)
{
    for (size_t i = 0; i < settings->count; i++) {
        pd_setting *setting = &settings->items[i];
        const char *name =
            pd_option_spell(setting->option->key, PD_SPELL_VARIABLE, settings->arena);
        /* One that comes from a file often brings its line's end along. */
        const char *given = getenv(name);
        const char *text = given ? pd_trimmed(given, settings->arena) : NULL;
        if (!pd_text_empty(text) && pd_setting_assign(setting, text, settings->arena, err) < 0)
            return pd_wrap(err, "%s", name);
    }
    return 0;
}

/* Reads the file that the first setting names, if it does. */
static int read_file(const pd_settings *settings, pd_error *err)
{
    const char *path = *(const char **)settings->items[0].value;
    pd_settings in_file = {settings->items + 1, settings->count - 1, settings->arena,
                           settings->skips_unknown};
    return path ? pd_settings_read_file(&in_file, path, err) : 0;
}

/* With `files`, it also reads each file that a flag names. */
static int read_flags(const pd_settings *settings, int argc, char *const *argv, bool files,
                      pd_error *err)
{
    for (int i = 0; i < argc; i++) {
        const char *flag = pd_text_after(argv[i], "--");
        if (!flag)
            return pd_fail(err, PD_INVALID_ARGUMENT, "'%s' is not a flag; --help lists them",
                           argv[i]);
        size_t length = strcspn(flag, "=");
        const char *name = pd_arena_copy(settings->arena, flag, length);
        pd_setting *setting = pd_settings_find(settings, name, PD_SPELL_FLAG, err);
        if (!setting)
            return -1;

        const char *text = "true";
        if (flag[length] == '=')
            text = flag + length + 1;
        else if (i + 1 < argc && !pd_text_after(argv[i + 1], "--"))
            text = argv[++i];
        else if (setting->option->type != PD_OPTION_BOOL)
            return pd_fail(err, PD_INVALID_ARGUMENT, "--%s needs a value", name);
        if (pd_setting_assign(setting, text, settings->arena, err) < 0)
            return pd_wrap(err, "--%s", name);
        if (files && setting == settings->items && read_file(settings, err) < 0)
            return -1;
    }
    return 0;
}

static int check_required(const pd_settings *settings, pd_error *err)
{
    for (size_t i = 0; i < settings->count; i++) {
        const char *key = settings->items[i].option->key;
        if (settings->items[i].option->required && !settings->items[i].is_set)
            return pd_fail(err, PD_INVALID_ARGUMENT,
                           "%s is not set; put it in the config file, or use %s or %s", key,
                           pd_option_spell(key, PD_SPELL_FLAG, settings->arena),
                           pd_option_spell(key, PD_SPELL_VARIABLE, settings->arena));
    }
    return 0;
}

int pd_config_load(const pd_option_group *groups, size_t group_count, int argc, char *const *argv,
                   pd_arena *arena, pd_error *err)
{
    const char *path = NULL;
    pd_settings all = gather(groups, group_count, &path, arena);
    /* The overrides are read twice: first because they name the files, then because they beat them.
     */
    if (read_defaults(&all, err) < 0 || read_environment(&all, err) < 0 ||
        read_file(&all, err) < 0 || read_flags(&all, argc, argv, true, err) < 0 ||
        read_environment(&all, err) < 0 || read_flags(&all, argc, argv, false, err) < 0)
        return -1;
    return check_required(&all, err);
}

int pd_config_pick(pd_option_group group, const char *path, pd_arena *arena, pd_error *err)
{
    pd_settings some = gather(&group, 1, &path, arena);
    some.skips_unknown = true;
    return read_defaults(&some, err) < 0 ? -1 : read_file(&some, err);
}

static void print_option(FILE *out, const pd_option *option, pd_arena *arena)
{
    static const char *const value_names[] = {
        [PD_OPTION_TEXT] = " TEXT",      [PD_OPTION_BOOL] = "[=false]",
        [PD_OPTION_NUMBER] = " N",       [PD_OPTION_DURATION] = " DURATION",
        [PD_OPTION_MEBIBYTES] = " SIZE", [PD_OPTION_CHOICE] = "",
    };
    (void)fprintf(out, "  %s%s", pd_option_spell(option->key, PD_SPELL_FLAG, arena),
                  value_names[option->type]);
    for (size_t i = 0; option->choices && option->choices[i]; i++)
        (void)fprintf(out, "%c%s", i ? '|' : ' ', option->choices[i]);
    if (option != &config_option)
        (void)fprintf(out, "  (key %s)", option->key);
    (void)fprintf(out, "\n      %s", option->help);
    if (option->fallback)
        (void)fprintf(out, " Default: %s.", option->fallback);
    (void)fputs(option->required && !option->fallback ? " Required.\n" : "\n", out);
}

void pd_config_print_help(FILE *out, const pd_option_group *groups, size_t group_count)
{
    pd_autoarena pd_arena arena = {0};
    print_option(out, &config_option, &arena);
    for (size_t i = 0; i < group_count; i++)
        for (const pd_option *option = groups[i].options; option->key; option++)
            print_option(out, option, &arena);
    (void)fputs(
        "\nEach is also a variable: PADDOCK_LOG_LEVEL for --log-level. Flags beat variables,\n"
        "which beat the file.\n",
        out);
}

char **pd_config_split(const char *list, size_t *count, pd_arena *arena)
{
    char *rest = pd_arena_strdup(arena, list ? list : "");
    char **items = pd_arena_array(arena, strlen(rest) / 2 + 1, sizeof *items);
    *count = 0;
    for (char *item; (item = strsep(&rest, ", \t\r\n"));)
        if (*item)
            items[(*count)++] = item;
    return items;
}
