#include "services/template-builder/disk/converter/job.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/local/descriptors.h"
#include "services/template-builder/disk/disk.h"
#include "services/template-builder/disk/tar.h"

bool job_reply(int socket, const converter_reply *reply)
{
    return send(socket, reply, sizeof *reply, MSG_NOSIGNAL) == sizeof *reply;
}

/* `docker save` links a layer that it has already written. */
static int read_link(struct archive_entry *entry, converter_member *member, pd_error *err)
{
    const char *symbolic = archive_entry_symlink(entry);
    pd_autofree char *joined = symbolic ? pd_format("%s/../%s", member->name, symbolic) : NULL;
    char target[DISK_MAX_PATH + 1];
    if (tar_clean_path(joined ? joined : archive_entry_hardlink(entry), target, err) < 0)
        return -1;
    pd_text_copy(member->target, sizeof member->target, target);
    return 0;
}

static int copy_contents(tar_reader *reader, int spool, converter_member *member, pd_error *err)
{
    member->offset = (uint64_t)lseek(spool, 0, SEEK_CUR);
    uint64_t offset;
    const void *data;
    size_t size;
    int more;
    while ((more = tar_read(reader, &offset, &data, &size, err)) > 0) {
        if (offset != member->length)
            return image_invalid(err, "%s is a sparse file", member->name);
        if (pd_write_all(spool, data, size, err) < 0)
            return pd_wrap(err, "the builder's images.scratch_dir");
        member->length += size;
    }
    return more;
}

static int extract_member(int socket, tar_reader *reader, struct archive_entry *entry, int spool,
                          pd_error *err)
{
    converter_reply reply = {0};
    converter_member *member = &reply.member;
    char path[DISK_MAX_PATH + 1];
    if (tar_clean_path(archive_entry_pathname(entry), path, err) < 0)
        return -1;
    bool is_link = archive_entry_symlink(entry) || archive_entry_hardlink(entry);
    if (!*path || !pd_text_copy(member->name, sizeof member->name, path) ||
        (!is_link && archive_entry_filetype(entry) != AE_IFREG))
        return 0;
    if ((is_link ? read_link(entry, member, err) : copy_contents(reader, spool, member, err)) < 0)
        return -1;
    return job_reply(socket, &reply) ? 0 : pd_fail_errno(err, errno, "cannot answer the builder");
}

static int extract(int socket, file_span archive, uint64_t limit, int spool, pd_error *err)
{
    uint64_t unpacked = 0;
    pd_auto(tar_reader) tar_reader *reader = tar_open(archive, &unpacked, limit, err);
    if (!reader)
        return -1;
    struct archive_entry *entry;
    int more;
    for (int count = 0; (more = tar_next(reader, &entry, err)) > 0; count++) {
        if (count == CONVERTER_MAX_MEMBERS)
            return image_too_large(err, "it has more than %d entries", CONVERTER_MAX_MEMBERS);
        if (extract_member(socket, reader, entry, spool, err) < 0)
            return -1;
    }
    return more;
}

static int perform(int socket, disk **made, const converter_request *request, pd_fds *fds,
                   pd_error *err)
{
    file_span input = {fds->items[0], request->offset, request->length};
    switch (request->step) {
    case CONVERTER_BEGIN:
        *made = disk_new(pd_take_fd(&fds->items[0]), request->limits, err);
        return *made ? 0 : -1;
    case CONVERTER_APPLY:
        return disk_apply(*made, input, &request->diff_id, err);
    case CONVERTER_FINISH:
        return disk_finish(*made, request->workdir, err);
    case CONVERTER_EXTRACT:
        return extract(socket, input, request->limits.bytes, fds->items[1], err);
    }
    return pd_fail(err, PD_INTERNAL, "the converter does not know the step %d", request->step);
}

void job_serve(int socket)
{
    pd_auto(disk) disk *made = NULL;
    for (;;) {
        converter_request request;
        pd_cleanup(pd_fds_close) pd_fds fds = {0};
        if (pd_receive_with_fds(socket, &request, sizeof request, &fds) != sizeof request)
            return;
        converter_reply reply = {0};
        int result = perform(socket, &made, &request, &fds, &reply.status);
        if (!job_reply(socket, &reply) || result < 0)
            return;
    }
}
