#include "services/snapshot-store/format/record.h"

#include <string.h>

#include "common/base/reason.h"

enum { VERSION = 1 };

struct span span_of_text(const char *text)
{
    return (struct span){text, strlen(text)};
}

static struct span context_of(uint8_t version, struct span place, pd_buffer *context)
{
    pd_buffer_printf(context, "volume %u ", version);
    pd_buffer_append(context, place.data, place.length);
    return (struct span){context->data, context->length};
}

struct span record_seal(const struct keys *keys, struct span place, struct span plain,
                        pd_arena *arena)
{
    pd_autobuffer pd_buffer context = {0};
    pd_autobuffer pd_buffer out = {0};
    pd_buffer_append(&out, &(uint8_t){VERSION}, 1);
    keys_seal(keys, context_of(VERSION, place, &context), plain, &out);
    return (struct span){pd_arena_copy(arena, out.data, out.length), out.length};
}

int record_open(const struct keys *keys, struct span place, struct span sealed, struct span *plain,
                pd_arena *arena, pd_error *err)
{
    const uint8_t *bytes = sealed.data;
    pd_autobuffer pd_buffer context = {0};
    pd_autobuffer pd_buffer out = {0};
    if (sealed.length == 0 || !keys_unseal(keys, context_of(bytes[0], place, &context),
                                           (struct span){bytes + 1, sealed.length - 1}, &out))
        return pd_fail_reason(err, PD_DATA_LOSS, PD_REASON_VOLUME_DAMAGED,
                              "a row in the store's database fails authentication");
    if (bytes[0] != VERSION)
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "the volume has format %u, which is newer than this store; upgrade it",
                       bytes[0]);
    *plain = (struct span){pd_arena_copy(arena, pd_buffer_text(&out), out.length), out.length};
    return 0;
}
