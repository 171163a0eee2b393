#include "services/host-worker/launch/layout.h"

#include <string.h>

#include "common/base/memory.h"
#include "common/base/random.h"
#include "common/base/text.h"

static file_id name_file(const char *prefix, const char *id, file_part part)
{
    static const char *const parts[PART_COUNT] = {"disk", "memory", "state"};
    file_id file;
    pd_assert(pd_text_format(file.text, sizeof file.text, "%s%s-%s", prefix, id, parts[part]));
    return file;
}

file_id vm_file(const char *vm_id, file_part part)
{
    return name_file(VM_FILE_PREFIX, vm_id, part);
}

file_id snapshot_file(const char *snapshot_id, file_part part)
{
    return name_file("snapshot-", snapshot_id, part);
}

char *file_path(const char *host_dir, file_id file)
{
    return pd_format("%s/" HOST_MOUNT_DIR "/%s", host_dir, file.text);
}

bool id_is_valid(const char *id)
{
    return pd_text_is_name(id, PD_ID_SIZE - 1) && !strchr(id, '-');
}
