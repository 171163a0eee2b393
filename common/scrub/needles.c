#include "common/scrub/needles.h"

#include <sodium.h>
#include <string.h>

#include "common/http/url.h"
#include "common/scrub/escapes.h"

enum { ESCAPE_BIT = 0x80, NEEDLE_BITS = 7 };

/* Base64 for URLs has two other characters, and forms write a space as '+'. */
static uint8_t other_spelling(const pd_needle *sought, uint8_t byte)
{
    if (sought->base64)
        return byte == '+' ? '-' : byte == '/' ? '_' : byte;
    return byte == ' ' ? '+' : byte;
}

static void add_needle(pd_needle_set *set, pd_needle added)
{
    pd_assert(set->count < PD_COUNT(set->items));
    added.ambiguous =
        memchr(added.text, '%', added.length) || memchr(added.text, '\\', added.length);
    uint8_t bit = 1 << set->count % NEEDLE_BITS;
    set->items[set->count++] = added;

    pd_sieve *starts = &set->starts;
    starts->first[added.text[0]] |= bit;
    starts->first[other_spelling(&added, added.text[0])] |= bit;
    starts->second[added.text[1]] |= bit;
    starts->second[other_spelling(&added, added.text[1])] |= bit;
    starts->first['%'] |= ESCAPE_BIT;
    starts->first['\\'] |= ESCAPE_BIT;
    for (const char *next = "0123456789abcdefABCDEFu\"/"; *next; next++)
        starts->second[(uint8_t)*next] |= ESCAPE_BIT;
    starts->second['%'] = starts->second['\\'] = UINT8_MAX;
}

/* As it is written after `before` other bytes of a group of three. */
static void add_base64(pd_needle_set *set, const char *value, size_t length, size_t before,
                       pd_arena *arena)
{
    uint8_t *shifted = pd_arena_alloc(arena, before + length);
    memcpy(shifted + before, value, length);
    size_t size = sodium_base64_encoded_len(before + length, sodium_base64_VARIANT_ORIGINAL);
    char *encoded = sodium_bin2base64(pd_arena_alloc(arena, size), size, shifted, before + length,
                                      sodium_base64_VARIANT_ORIGINAL);
    size_t start = (8 * before + 5) / 6;
    size_t end = 8 * (before + length) / 6;
    add_needle(set, (pd_needle){(uint8_t *)encoded + start, end - start, true, (uint8_t)start});
}

/* As it is sent in a query, which a redirect may encode once more. */
static void add_query_form(pd_needle_set *set, const char *value, size_t length, pd_arena *arena)
{
    pd_autobuffer pd_buffer encoded = {0};
    pd_buffer_reserve(&encoded, 3 * length + 1);
    pd_url_encode(&encoded, value, PD_URL_UNRESERVED);
    if (encoded.length != length)
        add_needle(set, (pd_needle){(uint8_t *)pd_arena_copy(arena, encoded.data, encoded.length),
                                    encoded.length});
    explicit_bzero(encoded.data, encoded.length);
}

void pd_needles_add(pd_needle_set *set, const char *value, pd_arena *arena)
{
    if (!value)
        return;
    /* Servers trim a header's value. */
    value += strspn(value, " ");
    size_t length = strlen(value);
    while (length > 0 && value[length - 1] == ' ')
        length--;
    if (length < PD_MIN_SCRUBBED_BYTES)
        return;
    const char *text = pd_arena_copy(arena, value, length);
    add_needle(set, (pd_needle){(const uint8_t *)text, length});
    add_query_form(set, text, length, arena);
    for (size_t before = 0; before < 3; before++)
        add_base64(set, text, length, before, arena);
}

void pd_search_add(pd_search *wanted, const pd_needle_set *set)
{
    if (set->count == 0)
        return;
    pd_assert(wanted->count < PD_COUNT(wanted->sets));
    wanted->sets[wanted->count++] = set;
    for (size_t i = 0; i < sizeof set->starts.first; i++) {
        wanted->starts.first[i] |= set->starts.first[i];
        wanted->starts.second[i] |= set->starts.second[i];
    }
}

static bool may_begin(const pd_sieve *starts, const uint8_t *data, size_t length)
{
    return starts->first[data[0]] & (length > 1 ? starts->second[data[1]] : UINT8_MAX);
}

size_t pd_search_skip(const pd_search *wanted, const uint8_t *data, size_t length)
{
    const uint8_t *first = wanted->starts.first;
    const uint8_t *second = wanted->starts.second;
    size_t at = 0;
    /* Every byte of every body passes here. */
    for (; at + 4 < length; at += 4) {
        const uint8_t *bytes = data + at;
        if ((first[bytes[0]] & second[bytes[1]]) | (first[bytes[1]] & second[bytes[2]]) |
            (first[bytes[2]] & second[bytes[3]]) | (first[bytes[3]] & second[bytes[4]]))
            break;
    }
    while (at < length && !may_begin(&wanted->starts, data + at, length - at))
        at++;
    return at;
}

/* After the telling bytes it reads on even past a difference. Only a control character, which no
 * value holds, ends that early: so a line or an event is never held back. */
static pd_finding compare(const pd_needle *sought, unsigned escapes, const uint8_t *data,
                          size_t length, bool last, size_t *size)
{
    bool differs = false;
    *size = 0;
    for (size_t matched = 0; matched < sought->length;) {
        pd_character next;
        if (!pd_read_character(data + *size, length - *size, escapes, last, &next))
            return last ? PD_ABSENT : PD_UNDECIDED;
        if (data[*size] < ' ')
            return PD_ABSENT;
        *size += next.written_size;
        for (size_t i = 0; i < next.count && matched < sought->length; i++) {
            uint8_t byte = sought->text[matched++];
            differs |= (next.bytes[i] != byte) & (next.bytes[i] != other_spelling(sought, byte));
            if (matched <= PD_TELLING_BYTES && differs)
                return PD_ABSENT;
        }
    }
    return differs ? PD_ABSENT : PD_FOUND;
}

/* False if that is still undecided. */
static bool try_needle(const pd_needle *sought, const uint8_t *data, size_t length, bool last,
                       pd_hit *longest)
{
    for (unsigned escapes = sought->ambiguous ? 0 : PD_ALL_ESCAPES; escapes <= PD_ALL_ESCAPES;
         escapes++) {
        size_t size;
        pd_finding result = compare(sought, escapes, data, length, last, &size);
        if (result == PD_UNDECIDED)
            return false;
        if (result == PD_FOUND && size > longest->size)
            *longest = (pd_hit){sought, size};
    }
    return true;
}

pd_finding pd_search_at(const pd_search *wanted, const uint8_t *data, size_t length, bool last,
                        pd_hit *longest)
{
    *longest = (pd_hit){0};
    for (size_t i = 0; i < wanted->count; i++) {
        const pd_needle_set *set = wanted->sets[i];
        if (!may_begin(&set->starts, data, length))
            continue;
        for (size_t j = 0; j < set->count; j++)
            if (!try_needle(&set->items[j], data, length, last, longest))
                return PD_UNDECIDED;
    }
    return longest->which ? PD_FOUND : PD_ABSENT;
}
