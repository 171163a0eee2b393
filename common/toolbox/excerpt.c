#include "common/toolbox/excerpt.h"

#include <inttypes.h>
#include <string.h>

void excerpt_add(excerpt *output, const uint8_t *data, size_t length)
{
    while (length > 0) {
        bool in_head = output->total < EXCERPT_HEAD;
        size_t at = in_head ? output->total : (output->total - EXCERPT_HEAD) % EXCERPT_TAIL;
        size_t size = PD_MIN(length, (in_head ? EXCERPT_HEAD : EXCERPT_TAIL) - at);
        memcpy((in_head ? output->head : output->tail) + at, data, size);
        output->total += size;
        data += size;
        length -= size;
    }
}

json_t *excerpt_show(const excerpt *output)
{
    pd_autobuffer pd_buffer text = {0};
    pd_buffer_append(&text, output->head, PD_MIN(output->total, EXCERPT_HEAD));
    uint64_t rest = output->total - text.length;
    size_t at = rest > EXCERPT_TAIL ? rest % EXCERPT_TAIL : rest;
    if (rest > EXCERPT_TAIL) {
        pd_buffer_printf(&text, "\n[%" PRIu64 " bytes left out]\n", rest - EXCERPT_TAIL);
        pd_buffer_append(&text, output->tail + at, EXCERPT_TAIL - at);
    }
    pd_buffer_append(&text, output->tail, at);
    return pd_json_text(pd_buffer_text(&text), text.length);
}
