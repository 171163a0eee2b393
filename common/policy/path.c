/* Matching paths. Servers differ in how they read an odd path, so a path is read in each way that
 * a server might, and the answer is certain only if all readings agree. */
#include <ctype.h>
#include <string.h>

#include "common/base/buffer.h"
#include "common/base/text.h"
#include "common/policy/match.h"

/* A byte, or one of the following. */
typedef uint16_t symbol;
enum { ESCAPED_SLASH = 256, STAR, DOUBLE_STAR };

/* What some servers do to a path, and others do not. */
enum {
    DECODES_TWICE = 1,
    CUTS_AT_DELIMITER = 2, /* '#' or '?' */
    TAKES_ANY_SLASH = 4,   /* "%2F" and '\' */
    DROPS_PARAMETERS = 8,  /* from ';' to the end of the segment */
    MERGES_SLASHES = 16,
};

/* A path on which more habits bear is not worth the work of all their combinations. */
enum { MAX_HABITS = 2 };

typedef struct reading {
    size_t length;
    unsigned applied; /* the habits that changed it */
    symbol at[PD_MAX_MATCHED_PATH + 1];
} reading;

/* The byte of the escape at `index`, or -1 if there is none. */
static int escape_at(const reading *r, size_t index)
{
    if (r->at[index] != '%' || index + 2 >= r->length)
        return -1;
    int high = pd_hex_value(r->at[index + 1]);
    int low = pd_hex_value(r->at[index + 2]);
    return high < 0 || low < 0 ? -1 : high << 4 | low;
}

/* Whether there was an escape. */
static bool decode(reading *r)
{
    size_t kept = 0;
    for (size_t i = 0; i < r->length; i++) {
        int byte = escape_at(r, i);
        r->at[kept++] = byte < 0 ? r->at[i] : byte == '/' ? ESCAPED_SLASH : (symbol)byte;
        i += byte < 0 ? 0 : 2;
    }
    bool changed = kept != r->length;
    r->length = kept;
    return changed;
}

static void apply_habits(reading *r, unsigned habits)
{
    size_t kept = 0;
    bool in_parameters = false;
    for (size_t i = 0; i < r->length; i++) {
        symbol s = r->at[i];
        if ((habits & CUTS_AT_DELIMITER) && (s == '#' || s == '?')) {
            r->applied |= CUTS_AT_DELIMITER;
            break;
        }
        if ((habits & TAKES_ANY_SLASH) && (s == ESCAPED_SLASH || s == '\\')) {
            r->applied |= TAKES_ANY_SLASH;
            s = '/';
        }
        in_parameters = (habits & DROPS_PARAMETERS) && s != '/' && (in_parameters || s == ';');
        if (in_parameters)
            r->applied |= DROPS_PARAMETERS;
        else if ((habits & MERGES_SLASHES) && s == '/' && kept > 0 && r->at[kept - 1] == '/')
            r->applied |= MERGES_SLASHES;
        else
            r->at[kept++] = s;
    }
    r->length = kept;
}

static void read_path(reading *r, const char *text, bool is_pattern, unsigned habits)
{
    r->length = 0;
    r->applied = 0;
    for (; *text; text++) {
        bool star = is_pattern && *text == '*';
        bool twice = star && text[1] == '*';
        r->at[r->length++] = twice ? DOUBLE_STAR : star ? STAR : (uint8_t)*text;
        text += twice;
    }
    decode(r);
    if ((habits & DECODES_TWICE) && decode(r))
        r->applied |= DECODES_TWICE;
    apply_habits(r, habits);
}

static bool ends_segment(symbol s)
{
    return s == '/' || s == ESCAPED_SLASH || s == '\\' || s == ';' || s == '#' || s == '?';
}

/* Whether a path that was decoded twice could lead anywhere: by dots, a third layer of escapes, a
 * control character, or UTF-8's forbidden spellings of ASCII. */
static bool could_lead_anywhere(const reading *r)
{
    size_t dots = 0;
    bool only_dots = true;
    for (size_t i = 0; i < r->length; i++) {
        symbol s = r->at[i];
        if (s < ' ' || s == 0x7f || s == 0xc0 || s == 0xc1 || escape_at(r, i) >= 0)
            return true;
        if (ends_segment(s) && only_dots && dots > 0)
            return true;
        dots = ends_segment(s) ? 0 : dots + (s == '.');
        only_dots = ends_segment(s) || (only_dots && (s == '.' || s == ' '));
    }
    return only_dots && dots > 0;
}

static bool has_broken_escape(const char *path)
{
    for (const char *at = strchr(path, '%'); at; at = strchr(at + 1, '%'))
        if (!isxdigit((uint8_t)at[1]) || !isxdigit((uint8_t)at[2]))
            return true;
    return false;
}

/* The habits that bear on `path`, or -1 if nothing can be said of it. */
static int find_habits(const char *path)
{
    if (path[0] != '/' || strlen(path) > PD_MAX_MATCHED_PATH || has_broken_escape(path))
        return -1;
    reading r;
    read_path(&r, path, false, DECODES_TWICE);
    if (could_lead_anywhere(&r))
        return -1;
    /* One habit can hide the need for another, or bring it about. */
    unsigned habits = r.applied;
    static const unsigned trials[] = {CUTS_AT_DELIMITER, TAKES_ANY_SLASH | MERGES_SLASHES,
                                      TAKES_ANY_SLASH | DROPS_PARAMETERS | MERGES_SLASHES};
    for (size_t i = 0; i < PD_COUNT(trials); i++) {
        read_path(&r, path, false, DECODES_TWICE | trials[i]);
        habits |= r.applied;
    }
    return __builtin_popcount(habits) > MAX_HABITS ? -1 : (int)habits;
}

/* The places in a pattern that the path so far can have reached. */
typedef struct places {
    size_t end; /* none from here on */
    bool at[PD_MAX_PATH_PATTERN + 1];
} places;

/* Also enters what follows stars that match nothing. Between slashes, "**" may take one along. */
static void enter(places *set, const reading *pattern, size_t index, bool from_before)
{
    const symbol *p = pattern->at;
    set->at[index] = true;
    set->end = PD_MAX(set->end, index + 1);
    if (index == pattern->length || p[index] < STAR)
        return;
    if (!set->at[index + 1])
        enter(set, pattern, index + 1, true);
    if (from_before && p[index] == DOUBLE_STAR && index > 0 && p[index - 1] == '/' &&
        index + 1 < pattern->length && p[index + 1] == '/' && !set->at[index + 2])
        enter(set, pattern, index + 2, true);
}

static bool same_symbol(symbol a, symbol b, bool any_case)
{
    return a == b || (any_case && a < 0x80 && b < 0x80 && tolower(a) == tolower(b));
}

/* Follows all ways through the pattern at once, so the time is the product of the lengths. */
static bool glob(const reading *pattern, const reading *path, bool any_case)
{
    places now = {0};
    enter(&now, pattern, 0, true);
    bool open_ended = pattern->length > 0 && pattern->at[pattern->length - 1] == DOUBLE_STAR;
    for (size_t i = 0; i < path->length && now.end > 0; i++) {
        if (open_ended && now.at[pattern->length - 1])
            return true;
        places next = {0};
        for (size_t place = 0; place < PD_MIN(now.end, pattern->length); place++) {
            symbol wanted = pattern->at[place];
            if (!now.at[place])
                continue;
            if (wanted == DOUBLE_STAR || (wanted == STAR && path->at[i] != '/'))
                enter(&next, pattern, place, false);
            else if (same_symbol(wanted, path->at[i], any_case))
                enter(&next, pattern, place + 1, true);
        }
        now = next;
    }
    return now.at[pattern->length];
}

/* As a server that ignores letter case and a final slash would have it. Changes `path`. */
static bool glob_loosely(const reading *pattern, reading *path)
{
    if (glob(pattern, path, true))
        return true;
    if (path->length > 0 && path->at[path->length - 1] == '/')
        path->length--;
    else
        path->at[path->length++] = '/';
    return glob(pattern, path, true);
}

static pd_path_match match_with(const char *pattern, const char *path, unsigned habits)
{
    reading wanted, given;
    read_path(&wanted, pattern, true, habits);
    read_path(&given, path, false, habits);
    if (glob(&wanted, &given, false))
        return PD_PATH_MATCHES;
    return glob_loosely(&wanted, &given) ? PD_PATH_AMBIGUOUS : PD_PATH_DIFFERS;
}

pd_path_match pd_path_matches(const char *pattern, const char *path)
{
    if (pd_text_equal(pattern, "/**"))
        return PD_PATH_MATCHES;
    int found = find_habits(path);
    if (found < 0 || strlen(pattern) > PD_MAX_PATH_PATTERN)
        return PD_PATH_AMBIGUOUS;
    unsigned habits = (unsigned)found;
    pd_path_match plain = match_with(pattern, path, 0);
    for (unsigned some = habits; some; some = (some - 1) & habits)
        if (match_with(pattern, path, some) != plain)
            return PD_PATH_AMBIGUOUS;
    return plain;
}

char *pd_path_pattern_for(const char *path, pd_arena *arena)
{
    if (find_habits(path) < 0)
        return NULL;
    pd_autobuffer pd_buffer pattern = {0};
    for (const char *at = path; *at; at++) {
        if (isalnum((uint8_t)*at) || strchr("/%-._~@:+=", *at))
            pd_buffer_append(&pattern, at, 1);
        else
            pd_buffer_printf(&pattern, "%%%02X", (uint8_t)*at);
    }
    if (pattern.length > PD_MAX_PATH_PATTERN)
        return NULL;
    return pd_arena_strdup(arena, pd_buffer_text(&pattern));
}
