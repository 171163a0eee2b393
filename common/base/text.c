#include "common/base/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "common/base/memory.h"

bool pd_text_equal(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool pd_text_empty(const char *text)
{
    return !text || !*text;
}

bool pd_text_ends_with(const char *text, const char *end)
{
    size_t length = strlen(text), end_length = strlen(end);
    return length >= end_length && strcmp(text + length - end_length, end) == 0;
}

bool pd_text_listed(const char *text, const char *const *list)
{
    while (*list && !pd_text_equal(text, *list))
        list++;
    return *list != NULL;
}

bool pd_text_among(const char *text, char *const *texts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (pd_text_equal(text, texts[i]))
            return true;
    return false;
}

const char *pd_text_after(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

const char *pd_text_unmarked(const char *text)
{
    const char *rest = pd_text_after(text, PD_BYTE_ORDER_MARK);
    return rest ? rest : text;
}

bool pd_text_copy(char *out, size_t size, const char *text)
{
    size_t length = strnlen(text, size - 1);
    memcpy(out, text, length);
    out[length] = '\0';
    return text[length] == '\0';
}

bool pd_text_format(char *out, size_t size, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int length = vsnprintf(out, size, format, args);
    va_end(args);
    return length >= 0 && (size_t)length < size;
}

char *pd_text_lower(char *text)
{
    for (char *at = text; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return text;
}

char *pd_text_upper(char *text)
{
    for (char *at = text; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    return text;
}

bool pd_text_is_made_of(const char *text, const char *characters, size_t max_length)
{
    size_t length = text ? strspn(text, characters) : 0;
    return length > 0 && length <= max_length && !text[length];
}

bool pd_text_is_name(const char *text, size_t max_length)
{
    return pd_text_is_made_of(text, PD_LOWER_CASE_AND_DIGITS "-", max_length) && text[0] != '-' &&
           !pd_text_ends_with(text, "-");
}

/* Reads digits at `*cursor`. False if there are none, or if they overflow. */
static bool read_number(const char **cursor, uint64_t *value)
{
    const char *start = *cursor;
    for (*value = 0; isdigit((unsigned char)**cursor); (*cursor)++)
        if (__builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, **cursor - '0', value))
            return false;
    return *cursor != start;
}

int pd_parse_unsigned(const char *text, uint64_t max, uint64_t *value, pd_error *err)
{
    const char *cursor = text;
    if (!read_number(&cursor, value) || *cursor || *value > max)
        return pd_fail(err, PD_INVALID_ARGUMENT, "'%s' is not a whole number from 0 to %ju", text,
                       (uintmax_t)max);
    return 0;
}

struct unit {
    const char *name;
    uint32_t factor;
};

/* Reads a number and its unit at `*cursor`, and adds their product to `total`. */
static bool read_quantity(const char **cursor, const struct unit *units, int64_t *total)
{
    uint64_t number;
    if (!read_number(cursor, &number))
        return false;
    *cursor += strspn(*cursor, " ");
    size_t length = strcspn(*cursor, " 0123456789");
    for (; units->name; units++) {
        if (strlen(units->name) != length || strncasecmp(*cursor, units->name, length) != 0)
            continue;
        int64_t product;
        *cursor += length + strspn(*cursor + length, " ");
        return (length > 0 || **cursor == '\0') &&
               !__builtin_mul_overflow(number, units->factor, &product) &&
               !__builtin_add_overflow(*total, product, total);
    }
    return false;
}

int pd_parse_duration(const char *text, int64_t *milliseconds, pd_error *err)
{
    static const struct unit units[] = {
        {"ms", 1}, {"", 1000}, {"s", 1000}, {"m", 60000}, {"h", 3600000}, {"d", 86400000}, {0},
    };
    const char *cursor = text;
    *milliseconds = 0;
    do {
        if (!read_quantity(&cursor, units, milliseconds))
            return pd_fail(err, PD_INVALID_ARGUMENT,
                           "'%s' is not a duration such as 250ms, 90s, 5m or 1h30m", text);
    } while (*cursor);
    return 0;
}

int pd_parse_mebibytes(const char *text, uint64_t *mebibytes, pd_error *err)
{
    static const struct unit units[] = {
        {"", 1},       {"m", 1},       {"mb", 1},       {"mib", 1},       {"g", 1024}, {"gb", 1024},
        {"gib", 1024}, {"t", 1048576}, {"tb", 1048576}, {"tib", 1048576}, {0},
    };
    const char *cursor = text;
    int64_t total = 0;
    if (!read_quantity(&cursor, units, &total) || *cursor)
        return pd_fail(err, PD_INVALID_ARGUMENT, "'%s' is not a size such as 512M or 10G", text);
    *mebibytes = (uint64_t)total;
    return 0;
}

/* The length of the well-formed sequence at `at`, or 0. */
static size_t utf8_sequence(const uint8_t *at, size_t available)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    if (at[0] < 0x80)
        return at[0] != 0;
    size_t length = (size_t)__builtin_clz(~((uint32_t)at[0] << 24));
    if (length < 2 || length > 4 || length > available)
        return 0;
    uint32_t point = at[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (at[i] & 0x3f);
    }
    bool surrogate = point >= 0xd800 && point <= 0xdfff;
    return point < smallest[length] || point > 0x10ffff || surrogate ? 0 : length;
}

bool pd_utf8_valid(const void *data, size_t length)
{
    for (size_t at = 0, step; at < length; at += step) {
        step = utf8_sequence((const uint8_t *)data + at, length - at);
        if (step == 0)
            return false;
    }
    return true;
}

void pd_utf8_repair(char *text)
{
    size_t length = strlen(text);
    for (size_t at = 0; at < length;) {
        size_t step = utf8_sequence((const uint8_t *)text + at, length - at);
        if (step == 0)
            text[at++] = '?';
        at += step;
    }
}

void pd_hex_encode(char *out, const void *data, size_t length)
{
    static const char digits[] = "0123456789abcdef";
    const uint8_t *bytes = data;
    for (size_t i = 0; i < length; i++) {
        *out++ = digits[bytes[i] >> 4];
        *out++ = digits[bytes[i] & 15];
    }
    *out = '\0';
}

bool pd_is_hex(const char *text, size_t digits)
{
    return text && strspn(text, "0123456789abcdef") == digits && !text[digits];
}

int pd_hex_value(int digit)
{
    if (digit < 0 || digit > UINT8_MAX || !isxdigit(digit))
        return -1;
    return isdigit(digit) ? digit - '0' : tolower(digit) - 'a' + 10;
}

enum { MAX_COMPARED = 96 };

static size_t edit_distance(const char *a, const char *b)
{
    size_t a_length = strnlen(a, MAX_COMPARED);
    size_t b_length = strnlen(b, MAX_COMPARED);
    size_t row[MAX_COMPARED + 1];
    for (size_t j = 0; j <= b_length; j++)
        row[j] = j;
    for (size_t i = 0; i < a_length; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < b_length; j++) {
            size_t replace = diagonal + (strncasecmp(a + i, b + j, 1) != 0);
            size_t insert_or_delete = PD_MIN(row[j], row[j + 1]) + 1;
            diagonal = row[j + 1];
            row[j + 1] = PD_MIN(replace, insert_or_delete);
        }
    }
    return row[b_length];
}

const char *pd_text_closest(const char *word, const char *const *candidates, size_t count)
{
    const char *best = NULL;
    size_t best_distance = PD_MAX(strlen(word) / 3, 2) + 1;
    for (size_t i = 0; i < count; i++) {
        size_t distance = edit_distance(word, candidates[i]);
        if (distance < best_distance) {
            best = candidates[i];
            best_distance = distance;
        }
    }
    return best;
}
