#include "services/template-builder/dockerfile/declare.h"

#include <string.h>

#include "common/message/message.h"

int declare_arguments(const struct recipe *recipe, const struct step *step,
                      struct variables *variables, struct words *arguments, pd_arena *arena,
                      pd_error *err)
{
    for (size_t i = 0; i < step->words.count; i++) {
        const char *word = step->words.items[i];
        const char *sign = strchrnul(word, '=');
        pd_autofree char *name = pd_strndup(word, (size_t)(sign - word));
        const char *value = pd_string_map_get(PD_STRING_MAP(recipe->given, args), name);
        if (!value && *sign &&
            !(value = expand_word(sign + 1, recipe->escape, variables, arena, err)))
            return -1;
        if (!value)
            value = words_get(&recipe->globals, name);
        if (!value)
            continue;
        variables->budget -= (int64_t)strlen(value);
        words_set(arguments, name, value, arena);
        if (variables->budget < 0 || arguments->count > MAX_VARIABLES)
            return pd_fail(err, PD_INVALID_ARGUMENT,
                           "there are more than %d arguments, or over %jd MiB of their values",
                           MAX_VARIABLES, (intmax_t)EXPANSION_BUDGET >> 20);
    }
    return 0;
}
