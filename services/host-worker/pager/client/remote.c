#include "services/host-worker/pager/client/remote.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "services/host-worker/pager/client/call.h"

static int open_parcel(int *fd, pd_error *err)
{
    *fd = memfd_create("pager-parcel", MFD_CLOEXEC);
    return *fd < 0 ? pd_fail_errno(err, errno, "cannot make a memfd") : 0;
}

static int call_for_extents(pager_client *client, pager_operation operation, const char *id,
                            const char *source, pd_buffer *extents, pd_error *err)
{
    pd_autoclose int parcel = -1;
    if (open_parcel(&parcel, err) < 0 ||
        pager_call_on(client, (pager_request){.operation = operation}, id, source, parcel, err) < 0)
        return -1;
    struct stat status;
    if (fstat(parcel, &status) < 0 || pread(parcel, pd_buffer_reserve(extents, status.st_size + 1),
                                            status.st_size, 0) != status.st_size)
        return pd_fail_errno(err, errno, "cannot read the pager's extents");
    pd_buffer_commit(extents, status.st_size);
    return 0;
}

int pager_changes(pager_client *client, const char *id, const char *since_id, pd_buffer *extents,
                  pd_error *err)
{
    return call_for_extents(client, PAGER_CHANGES, id, since_id, extents, err);
}

int pager_missing(pager_client *client, const char *id, pd_buffer *extents, pd_error *err)
{
    return call_for_extents(client, PAGER_MISSING, id, NULL, extents, err);
}

int pager_attach(pager_client *client, const char *id, uint64_t size, pd_error *err)
{
    pager_request request = {.operation = PAGER_ATTACH, .size = size};
    return pager_call_on(client, request, id, NULL, -1, err);
}

int pager_next_fetch(pager_client *client, int64_t wait_ms, pager_fetch *fetch, pd_error *err)
{
    pager_request request = {.operation = PAGER_NEXT_FETCH, .wait_ms = PD_MAX(wait_ms, 0)};
    pager_reply reply;
    if (pager_call(client, request, -1, &reply, err) < 0)
        return -1;
    *fetch = reply.fetch;
    return 0;
}

int pager_refuse(pager_client *client, const pager_fetch *fetch, pd_error *err)
{
    pager_request request = {
        .operation = PAGER_REFUSE, .offset = fetch->extent.offset, .size = fetch->extent.length};
    return pager_call_on(client, request, fetch->image_id, NULL, -1, err);
}

static int pack_data(int parcel, const pager_piece *pieces, size_t count, pd_error *err)
{
    for (size_t i = 0; i < count;) {
        /* Pieces that follow each other in memory take one write. */
        const char *start = pieces[i].data;
        size_t length = pieces[i++].extent.length;
        if (!start)
            continue;
        while (i < count && pieces[i].data == start + length)
            length += pieces[i++].extent.length;
        if (pd_write_all(parcel, start, length, err) < 0)
            return -1;
    }
    return 0;
}

static int call_with_pieces(pager_client *client, pager_operation operation, const char *id,
                            const pager_piece *pieces, size_t count, pd_error *err)
{
    if (count == 0)
        return 0;
    pd_autofree pager_packed_piece *table = pd_alloc_array(count, sizeof *table);
    for (size_t i = 0; i < count; i++)
        table[i] = (pager_packed_piece){pieces[i].extent, pieces[i].data != NULL};
    pd_autoclose int parcel = -1;
    if (open_parcel(&parcel, err) < 0 ||
        pd_write_all(parcel, table, count * sizeof *table, err) < 0 ||
        pack_data(parcel, pieces, count, err) < 0)
        return pd_wrap(err, "cannot pack data for the pager");
    pager_request request = {.operation = operation, .size = count};
    return pager_call_on(client, request, id, NULL, parcel, err);
}

int pager_supply(pager_client *client, const char *id, const pager_piece *pieces, size_t count,
                 pd_error *err)
{
    return call_with_pieces(client, PAGER_SUPPLY, id, pieces, count, err);
}

int pager_write(pager_client *client, const char *id, const pager_piece *pieces, size_t count,
                pd_error *err)
{
    return call_with_pieces(client, PAGER_WRITE, id, pieces, count, err);
}

int pager_read_usage(pager_client *client, const char *id, pager_usage *usage, pd_error *err)
{
    pager_request request = {.operation = PAGER_USAGE};
    pager_reply reply;
    if (pager_put_id(request.id, id, err) < 0 || pager_call(client, request, -1, &reply, err) < 0)
        return -1;
    *usage = reply.usage;
    return 0;
}
