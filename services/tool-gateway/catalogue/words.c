#include "services/tool-gateway/catalogue/words.h"

#include <ctype.h>
#include <string.h>

#include "common/base/memory.h"

static bool is_in_word(unsigned char c)
{
    return isalnum(c) || c >= 0x80;
}

/* As before the I of "getIssue", and before the R of "HTTPRequest". */
static bool starts_word(const unsigned char *at)
{
    return isupper(at[0]) && (!isupper(at[-1]) || (islower(at[1]) && at[1] != 's'));
}

static bool says_nothing(const char *word)
{
    static const char *const common[] = {"a",   "an",   "and", "are",  "as", "by",
                                         "for", "from", "in",  "is",   "it", "of",
                                         "on",  "or",   "the", "this", "to", "with"};
    for (size_t i = 0; i < PD_COUNT(common); i++)
        if (word[0] == common[i][0] && strcmp(word, common[i]) == 0)
            return true;
    return false;
}

static bool drop_ending(char *word, const char *ending)
{
    enum { MIN_STEM = 3 };
    size_t length = strlen(word), size = strlen(ending);
    if (length < size + MIN_STEM || strcmp(word + length - size, ending) != 0)
        return false;
    word[length - size] = '\0';
    return true;
}

/* Gives "create", "creates", "created" and "creating" one stem, and "entry" and "entries". */
static void stem(char *word)
{
    size_t length = strlen(word);
    if (length < 2 || !strchr("su", word[length - 2]))
        drop_ending(word, "s");
    if (!drop_ending(word, "ing") && !drop_ending(word, "ed"))
        drop_ending(word, "e");
    char *last = word + strlen(word) - 1;
    if (*last == 'y')
        *last = 'i';
    else if (last > word + 2 && *last == last[-1] && isalpha((unsigned char)*last))
        *last = '\0';
}

const char *next_word(const char *text, char word[MAX_WORD + 1])
{
    const unsigned char *at = (const unsigned char *)text;
    do {
        while (*at && !is_in_word(*at))
            at++;
        if (!*at)
            return NULL;
        size_t length = 0;
        do {
            if (length < MAX_WORD)
                word[length++] = (char)tolower(*at);
            at++;
        } while (is_in_word(*at) && !starts_word(at));
        word[length] = '\0';
    } while (says_nothing(word));
    stem(word);
    return (const char *)at;
}
