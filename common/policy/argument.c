#include "common/policy/argument.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/base/text.h"

/* Beyond these, an argument is in doubt. */
#define MAX_ITEMS 1000
#define MAX_BYTES (64 * PD_KIB)
/* From here, a double stands for several integers. */
#define MAX_EXACT 0x1p53

/* A pattern is matched in one pass, so no text can make it slow. Bit i of a state says that the
 * text so far can be the pattern's first i parts. */
__extension__ typedef unsigned __int128 states;

struct machine {
    states takes[UINT8_MAX + 1]; /* the literal parts that each byte is */
    states stars;
    states crossing; /* the stars that match a slash too */
    states end;
};

/* Leniently, letter case does not count and every star crosses slashes. */
static void build(struct machine *machine, const char *pattern, bool leniently)
{
    *machine = (struct machine){.end = 1};
    for (const uint8_t *at = (const uint8_t *)pattern; *at; machine->end <<= 1) {
        size_t stars = strspn((const char *)at, "*");
        if (stars) {
            machine->stars |= machine->end;
            machine->crossing |= stars > 1 || leniently ? machine->end : 0;
        } else {
            machine->takes[leniently ? tolower(*at) : *at] |= machine->end;
        }
        at += stars ? stars : 1;
    }
}

static bool runs(const char *pattern, const char *text, bool leniently)
{
    struct machine machine;
    build(&machine, pattern, leniently);
    states now = 1 | (machine.stars & 1) << 1;
    for (const uint8_t *at = (const uint8_t *)text; *at && now; at++) {
        now = (now & machine.takes[leniently ? tolower(*at) : *at]) << 1 |
              (now & (*at == '/' ? machine.crossing : machine.stars));
        now |= (now & machine.stars) << 1;
    }
    return now & machine.end;
}

/* Whether a server that takes it for a path or a URL could end up somewhere else. */
static bool may_wander(const char *text)
{
    for (const char *at = text;; at++) {
        size_t length = strcspn(at, "/\\");
        if (length > 0 && length <= 2 && strspn(at, ".") == length)
            return true;
        if (!*(at += length))
            return strcasestr(text, "%2e") || strcasestr(text, "%2f") || strcasestr(text, "%5c");
    }
}

/* As a server may take it: without space around it, doubled slashes or a final one. */
static char *tidy(const char *text)
{
    char *tidied = pd_strdup(text + strspn(text, " \t\r\n")), *end = tidied;
    for (const char *at = tidied; *at; at++)
        if (*at != '/' || end == tidied || end[-1] != '/')
            *end++ = *at;
    while (end > tidied && strchr(" \t\r\n/", end[-1]))
        end--;
    *end = '\0';
    return tidied;
}

static pd_path_match match_text(const Paddock__V1__ArgumentCondition *condition, const char *text)
{
    bool wanders = may_wander(text), resembles = wanders;
    pd_autofree char *tidied = tidy(text);
    pd_autofree char *folder = pd_format("%s/", tidied);
    for (size_t i = 0; i < condition->n_patterns; i++) {
        const char *pattern = condition->patterns[i];
        bool is_exact = !strchr(pattern, '*') || strcmp(pattern, "**") == 0;
        if ((is_exact || !wanders) && runs(pattern, text, false))
            return PD_PATH_MATCHES;
        resembles = resembles || runs(pattern, text, true) || runs(pattern, tidied, true) ||
                    runs(pattern, folder, true);
    }
    return resembles ? PD_PATH_AMBIGUOUS : PD_PATH_DIFFERS;
}

static pd_path_match match_as_written(const Paddock__V1__ArgumentCondition *condition,
                                      const json_t *value)
{
    char number[32];
    if (json_is_string(value))
        return match_text(condition, json_string_value(value));
    if (json_is_boolean(value))
        return match_text(condition, json_is_true(value) ? "true" : "false");
    if (json_is_integer(value))
        pd_text_format(number, sizeof number, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else if (json_is_real(value))
        pd_text_format(number, sizeof number, "%.15g", json_real_value(value));
    else
        return PD_PATH_AMBIGUOUS;
    return match_text(condition, number);
}

/* NAN, which equals nothing, unless all of it is a number. */
static double number_in(const char *text)
{
    char *end;
    double number = strtod(text, &end);
    return end > text && !end[strspn(end, " \t\r\n")] ? number : NAN;
}

/* As YAML's writers spell them. */
static bool spells(const char *pattern, bool truth)
{
    static const char *const words[2][3] = {{"false", "no", "off"}, {"true", "yes", "on"}};
    for (size_t i = 0; i < PD_COUNT(words[truth]); i++)
        if (strcasecmp(pattern, words[truth][i]) == 0)
            return true;
    return false;
}

/* Servers convert: to many, 1 and "y" are true, and "1e1" is 10. */
static pd_path_match match_meaning(const char *pattern, const json_t *value)
{
    if (json_is_boolean(value))
        return spells(pattern, json_is_true(value)) ? PD_PATH_MATCHES : PD_PATH_DIFFERS;
    if (strcasecmp(pattern, "true") == 0 || strcasecmp(pattern, "false") == 0)
        return PD_PATH_AMBIGUOUS;
    if (json_is_string(value))
        return number_in(json_string_value(value)) == number_in(pattern) ? PD_PATH_AMBIGUOUS
                                                                         : PD_PATH_DIFFERS;
    if (!json_is_number(value) || json_number_value(value) != number_in(pattern))
        return PD_PATH_DIFFERS;
    return fabs(json_number_value(value)) < MAX_EXACT ? PD_PATH_MATCHES : PD_PATH_AMBIGUOUS;
}

static pd_path_match match_scalar(const Paddock__V1__ArgumentCondition *condition,
                                  const json_t *value)
{
    pd_path_match best = match_as_written(condition, value);
    for (size_t i = 0; best != PD_PATH_MATCHES && i < condition->n_patterns; i++) {
        pd_path_match match = match_meaning(condition->patterns[i], value);
        best = PD_MAX(best, match);
    }
    return best;
}

static pd_path_match match_list(const Paddock__V1__ArgumentCondition *condition, const json_t *list)
{
    pd_path_match first = match_scalar(condition, json_array_get(list, 0));
    for (size_t i = 1; i < json_array_size(list); i++)
        if (match_scalar(condition, json_array_get(list, i)) != first)
            return PD_PATH_AMBIGUOUS;
    return first;
}

/* NULL if it is missing, or has a twin: Go, for one, reads "Path" as "path", and so too a name
 * with the long s or the Kelvin sign. */
static json_t *only_member(json_t *object, const char *name)
{
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value)
        if (strcmp(key, name) != 0 &&
            (strcasecmp(key, name) == 0 || strstr(key, "\u017f") || strstr(key, "\u212a")))
            return NULL;
    return json_object_get(object, name);
}

pd_path_match pd_argument_matches(const Paddock__V1__ArgumentCondition *condition,
                                  json_t *arguments)
{
    pd_autofree char *names = pd_strdup(condition->argument);
    json_t *value = arguments;
    for (char *rest = names; rest;)
        value = only_member(value, strsep(&rest, "."));
    size_t bytes = json_string_length(value);
    for (size_t i = 0; i < json_array_size(value); i++)
        bytes += json_string_length(json_array_get(value, i));
    if (bytes > MAX_BYTES || json_array_size(value) > MAX_ITEMS)
        return PD_PATH_AMBIGUOUS;
    return json_is_array(value) ? match_list(condition, value) : match_scalar(condition, value);
}
