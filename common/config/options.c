#include "common/config/options.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "common/base/buffer.h"
#include "common/base/text.h"

static bool is_separator(char c)
{
    return c == '.' || c == '_' || c == '-';
}

char *pd_option_spell(const char *key, pd_spelling spelling, pd_arena *arena)
{
    if (spelling == PD_SPELL_KEY)
        return pd_arena_strdup(arena, key);
    bool flag = spelling == PD_SPELL_FLAG;
    char *name = pd_arena_format(arena, "%s%s", flag ? "--" : "PADDOCK_", key);
    for (char *at = name; *at; at++) {
        if (is_separator(*at))
            *at = flag ? '-' : '_';
        else if (!flag)
            *at = (char)toupper((unsigned char)*at);
    }
    return name;
}

/* What is left of `key` after `name`, or NULL if it does not start with it. */
static const char *after_name(const char *key, const char *name)
{
    for (; *name; key++, name++)
        if (tolower((unsigned char)*name) != *key && !(is_separator(*name) && is_separator(*key)))
            return NULL;
    return key;
}

/* The option that `name` is a slip for, or that it names without its section. */
static const char *suggest(const pd_settings *settings, const char *name)
{
    const char **keys = pd_arena_array(settings->arena, settings->count, sizeof *keys);
    const char *last_part = strrchr(name, '.');
    const char *misplaced = NULL;
    for (size_t i = 0; i < settings->count; i++) {
        keys[i] = settings->items[i].option->key;
        const char *dot = strrchr(keys[i], '.');
        if (!misplaced &&
            pd_text_equal(after_name(dot ? dot + 1 : keys[i], last_part ? last_part + 1 : name),
                          ""))
            misplaced = keys[i];
    }
    const char *closest = pd_text_closest(name, keys, settings->count);
    return closest ? closest : misplaced;
}

pd_setting *pd_settings_find(const pd_settings *settings, const char *name, pd_spelling spelling,
                             pd_error *err)
{
    for (size_t i = 0; i < settings->count; i++)
        if (pd_text_equal(after_name(settings->items[i].option->key, name), ""))
            return &settings->items[i];

    const char *unknown = spelling == PD_SPELL_FLAG ? "unknown flag '--" : "unknown key '";
    const char *meant = suggest(settings, name);
    if (meant)
        pd_error_set(err, PD_INVALID_ARGUMENT, "", "%s%s'; did you mean '%s'?", unknown, name,
                     pd_option_spell(meant, spelling, settings->arena));
    else
        pd_error_set(err, PD_INVALID_ARGUMENT, "", "%s%s'; --help lists them all", unknown, name);
    return NULL;
}

bool pd_settings_has_section(const pd_settings *settings, const char *name)
{
    for (size_t i = 0; i < settings->count; i++) {
        const char *rest = after_name(settings->items[i].option->key, name);
        if (rest && *rest == '.')
            return true;
    }
    return false;
}

static int index_of(const char *const *words, const char *text)
{
    for (int i = 0; words[i]; i++)
        if (strcasecmp(words[i], text) == 0)
            return i;
    return -1;
}

static int parse_bool(const char *text, bool *value, pd_error *err)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1", NULL};
    int index = index_of(words, text);
    if (index < 0)
        return pd_fail(err, PD_INVALID_ARGUMENT, "'%s' is neither true nor false", text);
    *value = index % 2;
    return 0;
}

static int parse_choice(const pd_option *option, const char *text, int *value, pd_error *err)
{
    int index = index_of(option->choices, text);
    if (index >= 0) {
        *value = index;
        return 0;
    }
    pd_autobuffer pd_buffer list = {0};
    for (const char *const *choice = option->choices; *choice; choice++)
        pd_buffer_printf(&list, "%s%s", list.length ? ", " : "", *choice);
    return pd_fail(err, PD_INVALID_ARGUMENT, "'%s' is not one of %s", text, pd_buffer_text(&list));
}

static int check_range(const pd_option *option, const char *text, uint64_t value, const char *unit,
                       pd_error *err)
{
    if (value < option->min)
        return pd_fail(err, PD_INVALID_ARGUMENT, "'%s' is less than the minimum of %ju%s", text,
                       (uintmax_t)option->min, unit);
    if (option->max && value > option->max)
        return pd_fail(err, PD_INVALID_ARGUMENT, "'%s' is more than the maximum of %ju%s", text,
                       (uintmax_t)option->max, unit);
    return 0;
}

int pd_setting_assign(pd_setting *setting, const char *text, pd_arena *arena, pd_error *err)
{
    const pd_option *option = setting->option;
    void *value = setting->value;
    setting->is_set = *text != '\0';
    switch (option->type) {
    case PD_OPTION_TEXT:
        *(const char **)value = *text ? pd_arena_strdup(arena, text) : NULL;
        return 0;
    case PD_OPTION_BOOL:
        return parse_bool(text, value, err);
    case PD_OPTION_CHOICE:
        return parse_choice(option, text, value, err);
    case PD_OPTION_NUMBER:
        if (pd_parse_unsigned(text, option->max ? option->max : UINT64_MAX, value, err) < 0)
            return -1;
        return check_range(option, text, *(uint64_t *)value, "", err);
    case PD_OPTION_DURATION:
        if (pd_parse_duration(text, value, err) < 0)
            return -1;
        return check_range(option, text, (uint64_t)(*(int64_t *)value), " ms", err);
    case PD_OPTION_MEBIBYTES:
        if (pd_parse_mebibytes(text, value, err) < 0)
            return -1;
        return check_range(option, text, *(uint64_t *)value, " MiB", err);
    }
    return pd_fail(err, PD_INTERNAL, "the option %s has no type", option->key);
}
