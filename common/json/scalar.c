#include "common/json/scalar.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "common/base/text.h"
#include "common/json/forms.h"

/* Beyond it, a number written with a point or an exponent may have lost digits. */
#define MAX_EXACT_REAL 0x1p53

/* A number, which may be in quotes. */
static bool read_real(const json_t *value, double *real)
{
    pd_auto(json_t) json_t *unquoted = NULL;
    const char *text = json_string_value(value);
    /* A list or an object in quotes has passed none of pd_json_parse's limits. */
    if (text && !strpbrk(text, "[{"))
        value = unquoted = json_loads(text, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, NULL);
    *real = json_number_value(value);
    return json_is_number(value);
}

static bool read_integer(const json_t *value, bool *negative, uint64_t *magnitude)
{
    if (json_is_integer(value)) {
        json_int_t integer = json_integer_value(value);
        *negative = integer < 0;
        *magnitude = *negative ? -(uint64_t)integer : (uint64_t)integer;
        return true;
    }
    const char *text = json_string_value(value);
    *negative = text && *text == '-';
    if (text && pd_parse_unsigned(text + *negative, UINT64_MAX, magnitude, NULL) == 0)
        return true;
    double real;
    if (!read_real(value, &real) || !(fabs(real) <= MAX_EXACT_REAL))
        return false;
    *negative = real < 0;
    *magnitude = (uint64_t)fabs(real);
    return (double)*magnitude == fabs(real);
}

static int to_integer(const json_t *value, int64_t min, uint64_t max, void *out, pd_error *err)
{
    bool negative;
    uint64_t magnitude;
    if (!read_integer(value, &negative, &magnitude) ||
        magnitude > (negative ? -(uint64_t)min : max))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "expected a whole number from %" PRId64 " to %" PRIu64, min, max);
    uint64_t bits = negative ? -magnitude : magnitude;
    if (max > UINT32_MAX)
        *(uint64_t *)out = bits;
    else
        *(uint32_t *)out = (uint32_t)bits;
    return 0;
}

static int to_double(const json_t *value, double *out, pd_error *err)
{
    const char *text = json_string_value(value);
    if (pd_text_equal(text, "NaN"))
        *out = NAN;
    else if (pd_text_equal(text, "Infinity"))
        *out = INFINITY;
    else if (pd_text_equal(text, "-Infinity"))
        *out = -INFINITY;
    else if (!read_real(value, out))
        return pd_fail(err, PD_INVALID_ARGUMENT, "expected a number");
    return 0;
}

static int to_float(const json_t *value, float *out, pd_error *err)
{
    double real;
    if (to_double(value, &real, err) < 0)
        return -1;
    *out = (float)real;
    if (isinf(*out) && !isinf(real))
        return pd_fail(err, PD_INVALID_ARGUMENT, "expected a number of at most %g", FLT_MAX);
    return 0;
}

static int to_bool(const json_t *value, protobuf_c_boolean *out, pd_error *err)
{
    if (!json_is_boolean(value))
        return pd_fail(err, PD_INVALID_ARGUMENT, "expected true or false");
    *out = json_is_true(value);
    return 0;
}

static int to_string(const json_t *value, pd_arena *arena, char **out, pd_error *err)
{
    if (!json_is_string(value))
        return pd_fail(err, PD_INVALID_ARGUMENT, "expected a string");
    *out = pd_arena_strdup(arena, json_string_value(value));
    return 0;
}

static int to_bytes(const json_t *value, pd_arena *arena, ProtobufCBinaryData *out, pd_error *err)
{
    if (!json_is_string(value))
        return pd_fail(err, PD_INVALID_ARGUMENT, "expected base64 in a string");
    return pd_base64_decode(json_string_value(value), arena, out, err);
}

int pd_json_to_scalar(ProtobufCType type, const json_t *value, pd_arena *arena, void *out,
                      pd_error *err)
{
    switch (type) {
    case PROTOBUF_C_TYPE_INT32:
    case PROTOBUF_C_TYPE_SINT32:
    case PROTOBUF_C_TYPE_SFIXED32:
        return to_integer(value, INT32_MIN, INT32_MAX, out, err);
    case PROTOBUF_C_TYPE_UINT32:
    case PROTOBUF_C_TYPE_FIXED32:
        return to_integer(value, 0, UINT32_MAX, out, err);
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_SINT64:
    case PROTOBUF_C_TYPE_SFIXED64:
        return to_integer(value, INT64_MIN, INT64_MAX, out, err);
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64:
        return to_integer(value, 0, UINT64_MAX, out, err);
    case PROTOBUF_C_TYPE_FLOAT:
        return to_float(value, out, err);
    case PROTOBUF_C_TYPE_DOUBLE:
        return to_double(value, out, err);
    case PROTOBUF_C_TYPE_BOOL:
        return to_bool(value, out, err);
    case PROTOBUF_C_TYPE_STRING:
        return to_string(value, arena, out, err);
    default:
        pd_assert(type == PROTOBUF_C_TYPE_BYTES);
        return to_bytes(value, arena, out, err);
    }
}
