#include "services/api-gateway/e2b/control/query.h"

#include <string.h>
#include <strings.h>

#include "common/base/text.h"

int e2b_check_query(const pd_url_query *query, const char *const *names, pd_error *err)
{
    for (size_t i = 0; i < query->count; i++) {
        const char *name = query->parameters[i].name;
        if (!pd_text_listed(name, names))
            return pd_fail(err, PD_INVALID_ARGUMENT, "%.80s: there is no such parameter", name);
        if (pd_url_query_get(&(pd_url_query){query->parameters, i}, name))
            return pd_fail(err, PD_INVALID_ARGUMENT, "%s: it is given more than once", name);
    }
    return 0;
}

char **e2b_read_words(const pd_url_query *query, const char *name, pd_arena *arena, size_t *count)
{
    const char *text = pd_url_query_get(query, name);
    *count = 0;
    if (!text)
        return NULL;
    /* A word and its comma take at least two bytes. */
    char **words = pd_arena_array(arena, strlen(text) / 2 + 1, sizeof *words);
    char *rest = pd_arena_strdup(arena, text);
    for (char *word; (word = strtok_r(rest, ",", &rest));)
        words[(*count)++] = word;
    return words;
}

int e2b_read_number(const pd_url_query *query, const char *name, uint64_t max, uint64_t *value,
                    pd_error *err)
{
    const char *text = pd_url_query_get(query, name);
    if (text && pd_parse_unsigned(text, max, value, err) < 0)
        return pd_wrap(err, "%s", name);
    return 0;
}

int e2b_read_word(const pd_url_query *query, const char *name, const char *const *words,
                  size_t *value, pd_error *err)
{
    const char *text = pd_url_query_get(query, name);
    if (!text)
        return 0;
    pd_autobuffer pd_buffer choices = {0};
    for (size_t i = 0; words[i]; i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *value = i;
            return 0;
        }
        const char *joint = words[i + 1] ? ", " : " or ";
        pd_buffer_printf(&choices, "%s%s", i ? joint : "", words[i]);
    }
    return pd_fail(err, PD_INVALID_ARGUMENT, "%s: expected %s", name, pd_buffer_text(&choices));
}

int e2b_read_flag(const pd_url_query *query, const char *name, bool *value, pd_error *err)
{
    size_t word = *value ? 0 : 1;
    if (e2b_read_word(query, name, (const char *[]){"true", "false", NULL}, &word, err) < 0)
        return -1;
    *value = word == 0;
    return 0;
}

int e2b_read_page(const pd_url_query *query, uint32_t *page_size, char **page_token, pd_error *err)
{
    uint64_t limit = *page_size;
    if (e2b_read_number(query, "limit", UINT32_MAX, &limit, err) < 0)
        return -1;
    *page_size = (uint32_t)limit;
    const char *token = pd_url_query_get(query, "nextToken");
    if (token)
        *page_token = (char *)token;
    return 0;
}
