#include "common/scrub/escapes.h"

#include <ctype.h>

#include "common/base/text.h"

typedef enum fit { MISFIT, FITS, FITS_SO_FAR } fit;

/* In `form`, 'X' is a hex digit. Their value goes into `number`. */
static fit read_form(const char *form, const uint8_t *data, size_t length, uint32_t *number)
{
    *number = 0;
    for (size_t i = 0; form[i]; i++) {
        if (i == length)
            return FITS_SO_FAR;
        if (form[i] != 'X' ? data[i] != (uint8_t)form[i] : !isxdigit(data[i]))
            return MISFIT;
        if (form[i] == 'X')
            *number = *number << 4 | (uint32_t)pd_hex_value(data[i]);
    }
    return FITS;
}

static pd_character in_utf8(uint32_t code, size_t written_size)
{
    static const uint8_t lead[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t count = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    pd_character encoded = {.count = count, .written_size = written_size};
    for (size_t i = count - 1; i > 0; i--, code >>= 6)
        encoded.bytes[i] = 0x80 | (code & 0x3f);
    encoded.bytes[0] = (uint8_t)(lead[count] | code);
    return encoded;
}

static fit read_json_escape(const uint8_t *data, size_t length, pd_character *read)
{
    if (length > 1 && (data[1] == '"' || data[1] == '\\' || data[1] == '/')) {
        *read = (pd_character){{data[1]}, 1, 2};
        return FITS;
    }
    uint32_t code, pair;
    fit result = read_form("\\uXXXX", data, length, &code);
    if (result == FITS && (code & 0xfc00) != 0xd800)
        *read = in_utf8(code, 6);
    else if (result == FITS && (result = read_form("\\uXXXX\\uXXXX", data, length, &pair)) == FITS)
        *read = in_utf8(0x10000 + ((code & 0x3ff) << 10) + (pair & 0x3ff), 12);
    return result;
}

static fit read_percent_escape(const uint8_t *data, size_t length, pd_character *read)
{
    uint32_t byte;
    fit result = read_form("%XX", data, length, &byte);
    if (result == FITS)
        *read = (pd_character){{(uint8_t)byte}, 1, 3};
    return result;
}

bool pd_read_character(const uint8_t *data, size_t length, unsigned escapes, bool last,
                       pd_character *read)
{
    if (length == 0)
        return false;
    *read = (pd_character){{data[0]}, 1, 1};
    if (data[0] == '%' && (escapes & PD_PERCENT_ESCAPES))
        return read_percent_escape(data, length, read) != FITS_SO_FAR || last;
    if (data[0] == '\\' && (escapes & PD_JSON_ESCAPES))
        return read_json_escape(data, length, read) != FITS_SO_FAR || last;
    return true;
}
