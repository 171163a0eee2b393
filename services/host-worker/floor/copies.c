#include "services/host-worker/floor/copies.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "services/host-worker/floor/mirror.h"
#include "services/host-worker/pager/client/extents.h"

enum { PAGER_WAIT_MS = 60000, MAX_RUNS = 64 };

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

/* Writing it back later would disturb the samples. */
static int settle(int copy, pd_error *err)
{
    return fdatasync(copy) < 0 ? pd_fail_errno(err, errno, "cannot write a copy") : 0;
}

/* The mount shows no holes, and most of a disk is one. */
static int list_data(const copies *self, file_id file, pd_buffer *extents, pd_error *err)
{
    pd_autofree char *socket = pd_format("%s/" HOST_PAGER_SOCKET, self->host_dir);
    pd_auto(pager_client) pager_client *pager = pager_client_new(socket, PAGER_WAIT_MS);
    return pager_changes(pager, file.text, NULL, extents, err);
}

static int copy_part(copies *self, const char *snapshot_id, file_part part, pd_error *err)
{
    file_id file = snapshot_file(snapshot_id, part);
    pd_autofree char *path = file_path(self->host_dir, file);
    pd_autoclose int source = open(path, O_RDONLY | O_DIRECT | O_CLOEXEC);
    if (source < 0)
        return pd_fail_errno(err, errno, "cannot open the snapshot's %s", path);
    pd_autobuffer pd_buffer data = {0};
    int *copy = &self->parts[part];
    if (copies_make_file(self, copy, err) < 0 || list_data(self, file, &data, err) < 0)
        return -1;
    extents_coarsen(&data, MAX_RUNS);
    for (const pager_extent *run = extents_of(&data);
         run < extents_of(&data) + extents_count(&data); run++)
        if (mirror_range(source, *copy, (off_t)run->offset, (off_t)(run->offset + run->length),
                         err) < 0)
            return -1;
    return settle(*copy, err);
}

int copies_reset_disk(const copies *self, pd_error *err)
{
    if (mirror_range(self->parts[PART_DISK], self->disk, 0, INT64_MAX, err) < 0)
        return -1;
    return settle(self->disk, err);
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
