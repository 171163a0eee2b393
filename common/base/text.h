/* Checking, parsing and copying text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/base/error.h"

#define PD_BYTE_ORDER_MARK "\xef\xbb\xbf"

#define PD_LOWER_CASE_AND_DIGITS "abcdefghijklmnopqrstuvwxyz0123456789"
#define PD_LETTERS_AND_DIGITS PD_LOWER_CASE_AND_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* NULL equals only NULL. */
bool pd_text_equal(const char *a, const char *b);
bool pd_text_empty(const char *text);
bool pd_text_ends_with(const char *text, const char *end);

/* Whether `text` is in a list that NULL ends. */
bool pd_text_listed(const char *text, const char *const *list);
/* The same for `count` texts, such as those of a repeated field. */
bool pd_text_among(const char *text, char *const *texts, size_t count);

/* What follows `prefix` in `text`, or NULL if `text` does not start with it. */
const char *pd_text_after(const char *text, const char *prefix);
/* What follows a byte order mark at the start of `text`, or else all of it. */
const char *pd_text_unmarked(const char *text);

/* Both always end `out` with a NUL, and return whether everything fitted. */
bool pd_text_copy(char *out, size_t size, const char *text);
bool pd_text_format(char *out, size_t size, const char *format, ...) PD_PRINTF(3, 4);

/* Both change ASCII letters in place, and return `text`. */
char *pd_text_lower(char *text);
char *pd_text_upper(char *text);

/* Whether `text` is 1 to `max_length` of `characters`. NULL is not. */
bool pd_text_is_made_of(const char *text, const char *characters, size_t max_length);

/* Whether `text` is 1 to `max_length` lower-case letters, digits and hyphens, with no hyphen at
 * either end. Such a name is safe in a path, a DNS label and a NATS subject. */
bool pd_text_is_name(const char *text, size_t max_length);

/* Decimal digits and nothing else. */
int pd_parse_unsigned(const char *text, uint64_t max, uint64_t *value, pd_error *err);
/* "250ms", "90s", "5m", "2h", "7d", "1h30m", or a bare number of seconds. */
int pd_parse_duration(const char *text, int64_t *milliseconds, pd_error *err);
/* "512M", "512MiB", "10G", "1T" in any letter case, or a bare number of MiB. */
int pd_parse_mebibytes(const char *text, uint64_t *mebibytes, pd_error *err);

/* Well-formed UTF-8 with no NUL. */
bool pd_utf8_valid(const void *data, size_t length);
/* Replaces each byte that is not part of well-formed UTF-8 with '?'. */
void pd_utf8_repair(char *text);

/* `out` takes 2 * length + 1 bytes. */
void pd_hex_encode(char *out, const void *data, size_t length);
/* Whether `text` is exactly `digits` lower-case hexadecimal digits. NULL is not. */
bool pd_is_hex(const char *text, size_t digits);
/* What a hexadecimal digit of either case stands for, or -1 for any other number. */
int pd_hex_value(int digit);

/* The candidate that `word` is most likely a slip for, or NULL if none is close. */
const char *pd_text_closest(const char *word, const char *const *candidates, size_t count);
