#include "services/host-worker/launch/layout.h"

#include <string.h>

#include "common/base/memory.h"
#include "common/base/random.h"
#include "common/base/text.h"

#define SNAPSHOT_FILE_PREFIX "snapshot-"

static file_id name_file(const char *prefix, const char *id, file_part part)
{
    static const char *const parts[PART_COUNT] = {"disk", "memory", "modules", "state"};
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
    return name_file(SNAPSHOT_FILE_PREFIX, snapshot_id, part);
}

bool snapshot_file_parse(const char *name, char snapshot_id[PD_ID_SIZE], file_part *part)
{
    const char *rest = pd_text_after(name, SNAPSHOT_FILE_PREFIX);
    if (!rest || !pd_text_format(snapshot_id, PD_ID_SIZE, "%.*s", (int)strcspn(rest, "-"), rest))
        return false;
    for (*part = 0; *part < PART_COUNT; (*part)++)
        if (pd_text_equal(snapshot_file(snapshot_id, *part).text, name))
            return true;
    return false;
}

char *file_path(const char *host_dir, file_id file)
{
    return pd_format("%s/" HOST_MOUNT_DIR "/%s", host_dir, file.text);
}

bool id_is_valid(const char *id)
{
    return pd_text_is_name(id, PD_ID_SIZE - 1) && !strchr(id, '-');
}
