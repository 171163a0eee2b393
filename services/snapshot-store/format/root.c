#include "services/snapshot-store/format/root.h"

#include <endian.h>
#include <string.h>

#include "common/base/reason.h"

enum { VERSION = 1 };

_Static_assert(FANOUT == 1 << 5, "MAX_PART_BYTES counts five bits a level");
_Static_assert(sizeof(struct root) == PART_SLOTS * (sizeof(uint64_t) + NAME_BYTES), "no padding");

static struct span context_of(uint8_t version, const char *snapshot_id, pd_buffer *text)
{
    pd_buffer_printf(text, "root %u %s", version, snapshot_id);
    return (struct span){text->data, text->length};
}

void root_seal(const struct keys *keys, const char *snapshot_id, const struct root *root,
               pd_buffer *out)
{
    struct root stored = *root;
    for (size_t part = 0; part < PART_SLOTS; part++)
        stored.sizes[part] = htobe64(root->sizes[part]);
    pd_autobuffer pd_buffer context = {0};
    pd_buffer_append(out, &(uint8_t){VERSION}, 1);
    keys_seal(keys, context_of(VERSION, snapshot_id, &context),
              (struct span){&stored, sizeof stored}, out);
}

int root_open(const struct keys *keys, const char *snapshot_id, struct span sealed,
              struct root *root, pd_error *err)
{
    const uint8_t *bytes = sealed.data;
    pd_autobuffer pd_buffer context = {0};
    pd_autobuffer pd_buffer plain = {0};
    if (sealed.length == 0 || !keys_unseal(keys, context_of(bytes[0], snapshot_id, &context),
                                           (struct span){bytes + 1, sealed.length - 1}, &plain))
        return pd_fail_reason(err, PD_DATA_LOSS, PD_REASON_SNAPSHOT_DAMAGED,
                              "its root in the database fails authentication");
    if (bytes[0] != VERSION || plain.length != sizeof *root)
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "the snapshot %s has format %u, which is newer than this store; upgrade it",
                       snapshot_id, bytes[0]);
    memcpy(root, plain.data, sizeof *root);
    for (size_t part = 0; part < PART_SLOTS; part++)
        root->sizes[part] = be64toh(root->sizes[part]);
    return 0;
}
