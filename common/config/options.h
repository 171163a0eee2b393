/* Finding an option by name and giving it a value. Private to this library. */
#pragma once

#include "common/config/config.h"

/* One option, and where its value goes. */
typedef struct pd_setting {
    const pd_option *option;
    void *value;
    bool is_set;
} pd_setting;

typedef struct pd_settings {
    pd_setting *items;
    size_t count;
    pd_arena *arena;
    bool skips_unknown; /* keys in a file */
} pd_settings;

typedef enum pd_spelling { PD_SPELL_KEY, PD_SPELL_FLAG, PD_SPELL_VARIABLE } pd_spelling;

/* `tls.ca_file`, `--tls-ca-file` or `PADDOCK_TLS_CA_FILE`. */
char *pd_option_spell(const char *key, pd_spelling spelling, pd_arena *arena);

/* Ignores letter case, and takes '.', '_' and '-' for each other. The error suggests a name. */
pd_setting *pd_settings_find(const pd_settings *settings, const char *name, pd_spelling spelling,
                             pd_error *err);

/* Whether some key starts with `name` and a dot. */
bool pd_settings_has_section(const pd_settings *settings, const char *name);

int pd_setting_assign(pd_setting *setting, const char *text, pd_arena *arena, pd_error *err);

/* Assigns all that the YAML file at `path` holds. */
int pd_settings_read_file(const pd_settings *settings, const char *path, pd_error *err);
