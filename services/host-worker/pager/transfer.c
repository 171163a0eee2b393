#include "services/host-worker/pager/transfer.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/text.h"

static int put_piece(volume *target, uint32_t operation, const pager_piece *piece, pd_error *err)
{
    pager_extent extent = piece->extent;
    if (extent.offset % LAYER_BLOCK ||
        (extent.length % LAYER_BLOCK && extent.offset + extent.length != target->record.entry.size))
        return pd_fail(err, PD_INVALID_ARGUMENT, "a piece is not made of whole blocks");
    if (operation == PAGER_SUPPLY)
        return volume_supply(target, piece, err);
    if (!piece->data)
        return volume_zero(target, extent.length, extent.offset, err);
    return volume_write(target, piece->data, extent.length, extent.offset, err);
}

static int put_pieces(volume *target, const pager_request *request, const char *bytes, size_t size,
                      pd_error *err)
{
    const pager_packed_piece *table = (const pager_packed_piece *)bytes;
    if (request->size > size / sizeof *table)
        return pd_fail(err, PD_INVALID_ARGUMENT, "the table of pieces is cut short");
    size_t at = request->size * sizeof *table;
    for (size_t i = 0; i < request->size; i++) {
        pager_packed_piece packed = table[i];
        uint64_t length = packed.has_data ? packed.extent.length : 0;
        if (length > size - at)
            return pd_fail(err, PD_INVALID_ARGUMENT, "the data of the pieces is cut short");
        pager_piece piece = {packed.extent, packed.has_data ? bytes + at : NULL};
        if (put_piece(target, request->operation, &piece, err) < 0)
            return -1;
        at += length;
    }
    return 0;
}

static int unpack(volume *target, const pager_request *request, int parcel, pd_error *err)
{
    struct stat status;
    if (fstat(parcel, &status) < 0)
        return pd_fail_errno(err, errno, "cannot measure the pieces");
    void *bytes = mmap(NULL, status.st_size, PROT_READ, MAP_SHARED | MAP_POPULATE, parcel, 0);
    if (bytes == MAP_FAILED)
        return pd_fail_errno(err, errno, "cannot map the pieces");
    int result = put_pieces(target, request, bytes, status.st_size, err);
    munmap(bytes, status.st_size);
    return result;
}

/* The files that were made from an image go on fetching by its id once it is removed. */
static int supply_heirs(store *files, const pager_request *request, int parcel, pd_error *err)
{
    volume **heirs = store_find_fetching(files, request->id);
    int result = *heirs ? 0 : pd_fail(err, PD_NOT_FOUND, "the pager has no file '%s'", request->id);
    for (volume **each = heirs; *each && result == 0; each++)
        result = unpack(*each, request, parcel, err);
    store_release_all(files, heirs);
    return result;
}

int transfer_in(store *files, const pager_request *request, int parcel, pd_error *err)
{
    volume *target = store_require(files, request->id, err);
    if (!target)
        return request->operation == PAGER_SUPPLY ? supply_heirs(files, request, parcel, err) : -1;
    int result = unpack(target, request, parcel, err);
    store_release(files, target);
    return result;
}

static int list_extents(store *files, volume *target, const pager_request *request,
                        pd_buffer *extents, pd_error *err)
{
    if (request->operation == PAGER_MISSING) {
        volume_list_missing(target, extents);
        return 0;
    }
    if (pd_text_empty(request->source))
        return volume_changes(target, NULL, extents, err);
    volume *since = store_require(files, request->source, err);
    int result = since ? volume_changes(target, since, extents, err) : -1;
    store_release(files, since);
    return result;
}

int transfer_out(store *files, const pager_request *request, int parcel, pd_error *err)
{
    pd_autobuffer pd_buffer extents = {0};
    volume *target = store_require(files, request->id, err);
    int result = target ? list_extents(files, target, request, &extents, err) : -1;
    store_release(files, target);
    if (result < 0)
        return -1;
    if (ftruncate(parcel, extents.length) < 0)
        return pd_fail_errno(err, errno, "cannot size the list of extents");
    return disk_write(parcel, extents.data, extents.length, 0, err);
}
