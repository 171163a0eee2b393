#include "cli/frame/moment.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "common/base/text.h"
#include "common/json/forms.h"

#define SECOND_US INT64_C(1000000)
/* A hundred years, which keeps the arithmetic far from overflow. */
#define MAX_AGE_US (SECOND_US * 86400 * 36500)

static const struct {
    const char *names[3];
    int64_t seconds;
} units[] = {
    {{"s", "sec", "second"}, 1},  {{"m", "min", "minute"}, 60},     {{"h", "hr", "hour"}, 3600},
    {{"d", "day", "day"}, 86400}, {{"w", "wk", "week"}, 7 * 86400},
};

/* Takes the letters at `*text`, after any spaces and commas. */
static void take_word(const char **text, char *word, size_t size)
{
    size_t length = 0;
    for (*text += strspn(*text, " ,"); isalpha((unsigned char)**text) && length + 1 < size; ++*text)
        word[length++] = (char)tolower((unsigned char)**text);
    word[length] = '\0';
}

/* 0 if it names none. */
static int64_t unit_us(const char *word)
{
    for (size_t i = 0; i < PD_COUNT(units); i++)
        for (size_t j = 0; j < PD_COUNT(units[i].names); j++) {
            const char *ending = pd_text_after(word, units[i].names[j]);
            /* Letters have no plural: "ms" is not minutes. */
            if (ending && (!*ending || (j > 0 && pd_text_equal(ending, "s"))))
                return units[i].seconds * SECOND_US;
        }
    return 0;
}

static bool parse_age(const char *text, int64_t *age_us)
{
    *age_us = 0;
    for (bool first = true;; first = false) {
        char word[16];
        take_word(&text, word, sizeof word);
        if (pd_text_equal(word, first ? "now" : "ago"))
            return !text[strspn(text, " ")];
        if (!first && pd_text_equal(word, "and"))
            take_word(&text, word, sizeof word);
        bool article = pd_text_equal(word, "a") || pd_text_equal(word, "an");
        if (!article && (*word || !isdigit((unsigned char)*text)))
            return false;
        double count = article ? 1 : strtod(text, (char **)&text);
        take_word(&text, word, sizeof word);
        double part_us = count * (double)unit_us(word);
        if (!unit_us(word) || part_us > (double)(MAX_AGE_US - *age_us))
            return false;
        *age_us += (int64_t)part_us;
    }
}

static bool parse_local(const char *text, int64_t *unix_us)
{
    struct tm written = {.tm_isdst = -1};
    const char *end = strptime(text, "%Y-%m-%d %H:%M:%S", &written);
    struct tm normal = written;
    *unix_us = mktime(&normal) * SECOND_US;
    return end && !*end && normal.tm_mday == written.tm_mday;
}

static bool parse_exact(const char *text, int64_t *unix_us)
{
    Google__Protobuf__Timestamp exact = GOOGLE__PROTOBUF__TIMESTAMP__INIT;
    if (pd_timestamp_parse(text, &exact, NULL) < 0)
        return false;
    *unix_us = pd_timestamp_us(&exact);
    return true;
}

int parse_moment(const char *text, int64_t now_us, int64_t *unix_us, pd_error *err)
{
    int64_t age_us;
    if (parse_age(text, &age_us))
        *unix_us = now_us - age_us;
    else if (parse_local(text, unix_us))
        *unix_us += SECOND_US - 1;
    else if (!parse_exact(text, unix_us))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "'%s' is not a time; write '20 minutes ago', '2030-01-31T09:00:00Z' or, in "
                       "local time, '2030-01-31 09:00:00'",
                       text);
    return 0;
}

int parse_bound(const char *text, int64_t now_us, int64_t *unix_us, pd_error *err)
{
    pd_autofree char *midnight = pd_format("%sT00:00:00Z", text);
    int64_t age_ms;
    if (pd_parse_duration(text, &age_ms, NULL) == 0)
        *unix_us = now_us - PD_MIN(age_ms, MAX_AGE_US / 1000) * 1000;
    else if (!parse_exact(midnight, unix_us) && !parse_local(text, unix_us) &&
             parse_moment(text, now_us, unix_us, err) < 0)
        return -1;
    *unix_us = PD_MAX(*unix_us, 0);
    return 0;
}
