#include "services/host-worker/floor/copies.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "services/host-worker/floor/mirror.h"

char *path_of_descriptor(int fd)
{
    return pd_format("/proc/%d/fd/%d", getpid(), fd);
}

int copies_make_file(const copies *self, int *fd, pd_error *err)
{
    pd_autofree char *folder = pd_format("%s/" HOST_HELPER_DIR, self->host_dir);
    *fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    return *fd < 0 ? pd_fail_errno(err, errno, "cannot make a file in %s", folder) : 0;
}

static int copy(int source, int target, pd_error *err)
{
    if (mirror_file(source, target, err) < 0)
        return -1;
    /* Writing it back later would disturb the samples. */
    return fdatasync(target) < 0 ? pd_fail_errno(err, errno, "cannot write a copy") : 0;
}

static int copy_part(copies *self, const char *snapshot_id, file_part part, pd_error *err)
{
    pd_autofree char *path = file_path(self->host_dir, snapshot_file(snapshot_id, part));
    pd_autoclose int source = open(path, O_RDONLY | O_DIRECT | O_CLOEXEC);
    if (source < 0)
        return pd_fail_errno(err, errno, "cannot open the snapshot's %s", path);
    if (copies_make_file(self, &self->parts[part], err) < 0)
        return -1;
    return copy(source, self->parts[part], err);
}

int copies_reset_disk(const copies *self, pd_error *err)
{
    return copy(self->parts[PART_DISK], self->disk, err);
}

copies *copies_new(const char *host_dir, const char *snapshot_id, pd_error *err)
{
    pd_auto(copies) copies *self = pd_new(copies);
    *self = (copies){host_dir, .disk = -1};
    for (file_part part = 0; part < PART_COUNT; part++)
        self->parts[part] = -1;
    for (file_part part = 0; part < PART_COUNT; part++)
        if (copy_part(self, snapshot_id, part, err) < 0)
            return NULL;
    if (copies_make_file(self, &self->disk, err) < 0 || copies_reset_disk(self, err) < 0)
        return NULL;
    return pd_take(self);
}

void copies_free(copies *self)
{
    for (file_part part = 0; part < PART_COUNT; part++)
        pd_close(&self->parts[part]);
    pd_close(&self->disk);
    free(self);
}
