#include "services/template-builder/dockerfile/mode.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static uint32_t bits_of_class(char letter)
{
    return letter == 'u' ? 04700 : letter == 'g' ? 02070 : letter == 'o' ? 01007 : 07777;
}

/* For all three classes. */
static uint32_t bits_of_right(char letter, uint32_t mode)
{
    switch (letter) {
    case 'r':
        return 0444;
    case 'w':
        return 0222;
    case 'x':
        return 0111;
    case 'X':
        return S_ISDIR(mode) || mode & 0111 ? 0111 : 0;
    case 's':
        return S_ISUID | S_ISGID;
    case 't':
        return S_ISVTX;
    default:
        return (mode >> (letter == 'u' ? 6 : letter == 'g' ? 3 : 0) & 7) * 0111;
    }
}

static bool is_among(char letter, const char *letters)
{
    return letter && strchr(letters, letter);
}

/* What follows the clause, or NULL if it is none. */
static const char *apply_clause(const char *at, uint32_t *mode)
{
    uint32_t classes = is_among(*at, "ugoa") ? 0 : ALLPERMS;
    while (is_among(*at, "ugoa"))
        classes |= bits_of_class(*at++);
    if (!is_among(*at, "+-="))
        return NULL;
    while (is_among(*at, "+-=")) {
        char sign = *at++;
        uint32_t bits = 0;
        while (is_among(*at, "rwxXstugo"))
            bits |= bits_of_right(*at++, *mode) & classes;
        if (sign == '=')
            *mode &= ~classes;
        *mode = sign == '-' ? *mode & ~bits : *mode | bits;
    }
    return at;
}

int mode_apply(const char *change, uint32_t *mode, pd_error *err)
{
    if (*change && !change[strspn(change, "01234567")] && strtoul(change, NULL, 8) <= ALLPERMS) {
        *mode = (*mode & S_IFMT) | (uint32_t)strtoul(change, NULL, 8);
        return 0;
    }
    const char *at = apply_clause(change, mode);
    while (at && *at == ',')
        at = apply_clause(at + 1, mode);
    if (at && !*at)
        return 0;
    return pd_fail(err, PD_INVALID_ARGUMENT,
                   "'%.100s' is no mode; write it like 755 or u=rwX,go=rX", change);
}
