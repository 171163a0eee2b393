/* A line with the image to pick, and what `docker save` wrote, as tar.h lays it out. The converter
 * is a thread here. Each layer must lie within what was extracted. */
#include <pthread.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "common/local/descriptors.h"
#include "services/template-builder/disk/converter/job.h"
#include "services/template-builder/oci/saved.h"
#include "tests/fuzz/support/tar.h"

static void *convert(void *control)
{
    pd_cleanup(pd_fds_close) pd_fds fds = {0};
    if (pd_receive_with_fds(*(int *)control, &(char){0}, 1, &fds) == 1)
        job_serve(fds.items[0]);
    return NULL;
}

static origin *open_archive(const image_request *request, pd_arena *arena, image_contents *contents,
                            pd_error *err)
{
    int ends[2];
    require(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0);
    const image_settings settings = {"/dev/shm", .max_size_mib = 32, .converter.control = ends[0]};
    pthread_t thread;
    require(pthread_create(&thread, NULL, convert, &ends[1]) == 0);
    origin *opened = saved_open(&settings, request, arena, contents, err);
    pd_close(&ends[0]);
    pthread_join(thread, NULL);
    pd_close(&ends[1]);
    return opened;
}

static bool check_layer(origin *from, const descriptor *wanted)
{
    file_span layer;
    pd_error err = {0};
    if (from->open_layer(from, wanted, &layer, &err) < 0)
        return fuzz_refused(&err);
    pd_autoclose int fd = layer.fd;
    struct stat status;
    require(fstat(fd, &status) == 0 && layer.offset + layer.length <= (uint64_t)status.st_size);
    require(layer.length == wanted->size);
    return true;
}

static bool fuzz_one(fuzz_bytes input, pd_arena *arena)
{
    const char *wanted = fuzz_line(&input, arena);
    pd_autoclose int archive = fuzz_tar(input, arena);
    const image_request request = {
        .reference = wanted, .archive_fd = &archive, .architecture = "x86_64"};
    image_contents contents = {0};
    pd_error err = {0};
    origin *from = open_archive(&request, arena, &contents, &err);
    if (!from)
        return fuzz_refused(&err);
    bool is_whole = true;
    for (size_t i = 0; is_whole && i < contents.config.layer_count; i++)
        is_whole = check_layer(from, &contents.layers[i]);
    from->free(from);
    return is_whole;
}

FUZZ_PART("saved_image", fuzz_one)
