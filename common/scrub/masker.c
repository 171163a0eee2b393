#include "common/scrub/masker.h"

#include <string.h>

#define PLAIN_FILLER "****"
#define BASE64_FILLER "Kioq"

/* Masks in place, and says how much is settled. It also searches within what it covers, because
 * two values may overlap. */
static size_t settle(pd_masker *mask, uint8_t *data, size_t length, bool last)
{
    for (size_t at = 0; at < length; at++) {
        if (!mask->covered &&
            (at += pd_search_skip(mask->wanted, data + at, length - at)) == length)
            break;
        pd_hit found;
        pd_finding result = pd_search_at(mask->wanted, data + at, length - at, last, &found);
        if (result == PD_UNDECIDED)
            return at;
        if (result == PD_FOUND && found.size > mask->covered) {
            mask->has_found = true;
            mask->covered = found.size;
            mask->filler = found.which->base64 ? BASE64_FILLER : PLAIN_FILLER;
            mask->phase = found.which->phase;
        }
        if (mask->covered) {
            data[at] = (uint8_t)mask->filler[mask->phase++ % 4];
            mask->covered--;
        }
    }
    return length;
}

static void drop_held(pd_masker *mask)
{
    if (mask->held.length)
        explicit_bzero(mask->held.data, mask->held.length);
    pd_buffer_truncate(&mask->held, 0);
}

void pd_masker_push(pd_masker *mask, const void *data, size_t length, bool last, pd_buffer *out)
{
    size_t start = out->length;
    pd_buffer_append(out, mask->held.data, mask->held.length);
    pd_buffer_append(out, data, length);
    drop_held(mask);
    if (out->length == start)
        return;
    size_t end = start + settle(mask, out->data + start, out->length - start, last);
    pd_buffer_append(&mask->held, out->data + end, out->length - end);
    explicit_bzero(out->data + end, out->length - end);
    pd_buffer_truncate(out, end);
}

void pd_masker_done(pd_masker *mask)
{
    drop_held(mask);
    pd_buffer_done(&mask->held);
}

char *pd_mask_text(const pd_search *wanted, const char *text, pd_arena *arena)
{
    size_t length = strlen(text);
    char *copy = pd_arena_copy(arena, text, length);
    settle(&(pd_masker){wanted}, (uint8_t *)copy, length, true);
    return copy;
}
