#include "common/json/forms.h"

#include <ctype.h>
#include <inttypes.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "common/base/text.h"
#include "common/base64/base64.h"

#define MAX_NANOS 999999999

char *pd_base64_encode(const void *data, size_t length)
{
    size_t size = sodium_base64_encoded_len(length, sodium_base64_VARIANT_ORIGINAL);
    return sodium_bin2base64(pd_alloc(size), size, data, length, sodium_base64_VARIANT_ORIGINAL);
}

static int base64_variant(const char *text)
{
    bool padded = strchr(text, '=');
    if (strpbrk(text, "-_"))
        return padded ? sodium_base64_VARIANT_URLSAFE : sodium_base64_VARIANT_URLSAFE_NO_PADDING;
    return padded ? sodium_base64_VARIANT_ORIGINAL : sodium_base64_VARIANT_ORIGINAL_NO_PADDING;
}

int pd_base64_decode(const char *text, pd_arena *arena, ProtobufCBinaryData *bytes, pd_error *err)
{
    size_t length = strlen(text);
    size_t room = length / 4 * 3 + 2;
    bytes->data = pd_arena_alloc(arena, room + 1);
    ssize_t count = pd_base64_read(bytes->data, room, text, length, NULL, base64_variant(text));
    if (count < 0)
        return pd_fail(err, PD_INVALID_ARGUMENT, "expected base64");
    bytes->len = (size_t)count;
    return 0;
}

/* Appends the decimals and the unit. */
static void finish(char out[PD_TIME_TEXT_SIZE], int64_t nanos, char unit)
{
    int digits = 9;
    for (; digits > 0 && nanos % 1000 == 0; digits -= 3)
        nanos /= 1000;
    size_t used = strlen(out);
    pd_text_format(out + used, PD_TIME_TEXT_SIZE - used, "%s%.*" PRId64 "%c", digits ? "." : "",
                   digits, nanos, unit);
}

void pd_timestamp_format(const Google__Protobuf__Timestamp *timestamp, char out[PD_TIME_TEXT_SIZE])
{
    time_t seconds =
        PD_CLAMP(timestamp->seconds, PD_MIN_TIMESTAMP_SECONDS, PD_MAX_TIMESTAMP_SECONDS);
    struct tm utc;
    gmtime_r(&seconds, &utc);
    pd_text_format(out, PD_TIME_TEXT_SIZE, "%04d-%02d-%02dT%02d:%02d:%02d", utc.tm_year + 1900,
                   utc.tm_mon + 1, utc.tm_mday, utc.tm_hour, utc.tm_min, utc.tm_sec);
    finish(out, PD_CLAMP(timestamp->nanos, 0, MAX_NANOS), 'Z');
}

void pd_duration_format(const Google__Protobuf__Duration *duration, char out[PD_TIME_TEXT_SIZE])
{
    int64_t seconds =
        PD_CLAMP(duration->seconds, -PD_MAX_DURATION_SECONDS, PD_MAX_DURATION_SECONDS);
    int64_t nanos = PD_CLAMP(duration->nanos, -MAX_NANOS, MAX_NANOS);
    bool negative = seconds < 0 || (seconds == 0 && nanos < 0);
    pd_text_format(out, PD_TIME_TEXT_SIZE, "%s%lld", negative ? "-" : "", llabs(seconds));
    finish(out, llabs(nanos), 's');
}

/* Each of these moves `*at` past what it has read. */

static bool skip(const char **at, char expected)
{
    if (toupper((unsigned char)**at) != expected)
        return false;
    (*at)++;
    return true;
}

static bool read_digits(const char **at, int count, int *value)
{
    for (*value = 0; count > 0; count--, (*at)++) {
        if (!isdigit((unsigned char)**at))
            return false;
        *value = *value * 10 + (**at - '0');
    }
    return true;
}

static bool read_decimals(const char **at, int32_t *nanos)
{
    *nanos = 0;
    if (!skip(at, '.'))
        return true;
    size_t count = strspn(*at, "0123456789");
    if (count < 1 || count > 9 || !read_digits(at, (int)count, nanos))
        return false;
    for (; count < 9; count++)
        *nanos *= 10;
    return true;
}

static bool read_calendar(const char **at, int64_t *seconds)
{
    struct tm given = {0};
    if (!(read_digits(at, 4, &given.tm_year) && skip(at, '-') &&
          read_digits(at, 2, &given.tm_mon) && skip(at, '-') &&
          read_digits(at, 2, &given.tm_mday) && skip(at, 'T') &&
          read_digits(at, 2, &given.tm_hour) && skip(at, ':') &&
          read_digits(at, 2, &given.tm_min) && skip(at, ':') && read_digits(at, 2, &given.tm_sec)))
        return false;
    given.tm_year -= 1900;
    given.tm_mon -= 1;
    /* timegm carries what is out of range, such as 30 February, into the next field. */
    struct tm carried = given;
    *seconds = timegm(&carried);
    return carried.tm_mon == given.tm_mon && carried.tm_mday == given.tm_mday &&
           carried.tm_hour == given.tm_hour && carried.tm_min == given.tm_min;
}

static bool read_offset(const char **at, int *seconds)
{
    *seconds = 0;
    if (skip(at, 'Z'))
        return true;
    bool west = skip(at, '-');
    int hours;
    int minutes;
    if (!((west || skip(at, '+')) && read_digits(at, 2, &hours) && skip(at, ':') &&
          read_digits(at, 2, &minutes)))
        return false;
    *seconds = (west ? -60 : 60) * (hours * 60 + minutes);
    return hours < 24 && minutes < 60;
}

int pd_timestamp_parse(const char *text, Google__Protobuf__Timestamp *timestamp, pd_error *err)
{
    int64_t local;
    int offset;
    if (!read_calendar(&text, &local) || !read_decimals(&text, &timestamp->nanos) ||
        !read_offset(&text, &offset) || *text)
        return pd_fail(err, PD_INVALID_ARGUMENT, "expected a time like \"2030-01-31T12:00:00Z\"");
    timestamp->seconds = local - offset;
    if (timestamp->seconds < PD_MIN_TIMESTAMP_SECONDS ||
        timestamp->seconds > PD_MAX_TIMESTAMP_SECONDS)
        return pd_fail(err, PD_INVALID_ARGUMENT, "the time must be within the years 1 to 9999");
    return 0;
}

int pd_duration_parse(const char *text, Google__Protobuf__Duration *duration, pd_error *err)
{
    int sign = skip(&text, '-') ? -1 : 1;
    const char *rest = text + strspn(text, "0123456789");
    int32_t nanos;
    if (rest == text || !read_decimals(&rest, &nanos) || strcmp(rest, "s") != 0)
        return pd_fail(err, PD_INVALID_ARGUMENT, "expected seconds like \"90s\" or \"0.5s\"");
    int64_t seconds = strtoll(text, NULL, 10);
    if (seconds > PD_MAX_DURATION_SECONDS)
        return pd_fail(err, PD_INVALID_ARGUMENT, "the duration must be under 10,000 years");
    duration->seconds = sign * seconds;
    duration->nanos = sign * nanos;
    return 0;
}
