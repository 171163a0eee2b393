/* The pager's files as a crash or a bad disk may leave them, and requests on its control socket. */
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/log.h"
#include "services/host-worker/pager/transfer.h"
#include "tests/fuzz/support/fuzz.h"

enum { MAX_LAYERS = 3, LARGEST_LAYER = 16 << 20, FILE_SIZE = 8 * 4096 + 100 };

/* The bytes as a struct, with zeros for those that are missing. */
static void fill(void *out, size_t size, fuzz_bytes *rest)
{
    fuzz_bytes taken = fuzz_take(rest, size);
    memset(out, 0, size);
    if (taken.length > 0)
        memcpy(out, taken.data, taken.length);
}

/* A header and a map. A fuzzer could not keep the file's size right, so that is done here. */
static void put_layer(const fuzz_folder *folder, const char *path, fuzz_bytes bytes)
{
    layer measured = {0};
    fuzz_folder_put(folder, path, bytes);
    fill(&measured.header, sizeof measured.header, &bytes);
    if (measured.header.size > LARGEST_LAYER)
        return;
    pd_autoclose int fd = openat(folder->fd, path, O_WRONLY | O_CLOEXEC);
    uint64_t size = LAYER_BLOCK + layer_map_size(&measured) + layer_round_up(measured.header.size);
    require(bytes.length == 0 || disk_write(fd, bytes.data, bytes.length, LAYER_BLOCK, NULL) == 0);
    require(ftruncate(fd, (off_t)size) == 0);
}

static void require_within(const pd_buffer *list, uint64_t size)
{
    const pager_extent *extents = (const pager_extent *)list->data;
    for (size_t i = 0; i < list->length / sizeof *extents; i++)
        require(extents[i].offset < size && extents[i].length <= size - extents[i].offset);
}

/* Each end of it can be read, unless that is still to be fetched. */
static void require_usable(volume *file)
{
    uint64_t size = volume_describe(file).size;
    pd_error err = {0};
    require(volume_read(file, &(char){0}, 1, 0, &err) == 0 || err.code == PD_UNAVAILABLE);
    require(volume_read(file, &(char){0}, 1, size - 1, &err) == 0 || err.code == PD_UNAVAILABLE);
    pd_autobuffer pd_buffer extents = {0};
    volume_list_missing(file, &extents);
    volume_changes(file, NULL, &extents, NULL);
    require_within(&extents, size);
}

/* The record of node 1, and after each "%%" one of the layers "a", "b" and "c". */
static bool files(fuzz_bytes input, pd_arena *arena)
{
    fuzz_autofolder fuzz_folder folder = fuzz_folder_new();
    fuzz_folder_put(&folder, pd_arena_format(arena, "files/%s", node_name_of(1).text),
                    fuzz_part(&input));
    for (int i = 0; i < MAX_LAYERS && input.length > 0; i++)
        put_layer(&folder, pd_arena_format(arena, "layers/%c", 'a' + i), fuzz_part(&input));
    pd_error err = {0};
    pd_auto(store) store *all = store_open(folder.fd, &err);
    if (!all || store_sweep(all, &err) < 0)
        return fuzz_refused(&err);
    volume *file = store_find_node(all, 1);
    if (!file)
        return false;
    require_usable(file);
    store_merge(all);
    require_usable(file);
    store_release(all, file);
    return true;
}

static int receive(fuzz_bytes message, pager_request *request, pd_error *err)
{
    int ends[2], fd;
    require(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0);
    pd_autoclose int ours = ends[0], theirs = ends[1];
    require(send(theirs, message.data, message.length, 0) >= 0);
    return pager_request_receive(ours, request, &fd, err);
}

/* A request, and its parcel. The store has the file "disk", and the image "remote". */
static bool control(fuzz_bytes input, pd_arena *arena)
{
    (void)arena;
    pager_request request;
    pd_error err = {0};
    if (receive(fuzz_take(&input, sizeof request), &request, &err) < 0)
        return fuzz_refused(&err);
    fuzz_autofolder fuzz_folder folder = fuzz_folder_new();
    pd_auto(store) store *all = store_open(folder.fd, NULL);
    require(store_attach(all, (store_claim){"remote", 1}, FILE_SIZE, NULL) == 0);
    require(store_create(all, (store_claim){"disk", 2}, "remote", FILE_SIZE, 1, NULL) == 0);
    pd_autoclose int parcel = fuzz_file(input);
    bool is_in = request.operation == PAGER_SUPPLY || request.operation == PAGER_WRITE;
    if ((is_in ? transfer_in : transfer_out)(all, &request, parcel, &err) < 0)
        return fuzz_refused(&err);
    volume *file = store_find(all, "disk");
    require_usable(file);
    store_release(all, file);
    return true;
}

static bool fuzz_one(fuzz_bytes input, pd_arena *arena)
{
    static const fuzz_mode modes[] = {{"files", files}, {"control", control}, {0}};
    pd_log_setup("fuzz", PD_LOG_ERROR, PD_LOG_TEXT);
    return fuzz_choose(modes, input, arena);
}

FUZZ_PART("pager", fuzz_one)
