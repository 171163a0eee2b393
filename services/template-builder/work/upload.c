#include "services/template-builder/work/upload.h"

#include <errno.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "paddock/internal/v1/store.methods.h"
#include "services/template-builder/policy/names.h"
#include "services/template-builder/work/workshop.h"

#define EXTENT_BYTES PD_MIB
#define DISK_PART PADDOCK__INTERNAL__V1__PART__PART_DISK
#define WRITE_STEP(name) PADDOCK__INTERNAL__V1__WRITE_SNAPSHOT_REQUEST__STEP_##name
enum { DESCRIPTION_FORMAT = 1 };

typedef Paddock__Internal__V1__WriteSnapshotRequest WriteRequest;

struct upload_writer {
    struct job *job;
    uint64_t size;
    uint64_t sent;
    pd_buffer waiting;
    EVP_MD_CTX *hash;
    struct reservation reservation;
    pd_blocking *store;
};

static Paddock__Internal__V1__SnapshotAccess access_to(const char *snapshot_id, char *grant)
{
    Paddock__Internal__V1__SnapshotAccess access = PADDOCK__INTERNAL__V1__SNAPSHOT_ACCESS__INIT;
    access.snapshot_id = (char *)snapshot_id;
    access.grant = grant;
    return access;
}

static Paddock__Internal__V1__Range range_of(uint64_t offset, uint64_t length)
{
    Paddock__Internal__V1__Range range = PADDOCK__INTERNAL__V1__RANGE__INIT;
    range.part = DISK_PART;
    range.offset = offset;
    range.length = length;
    return range;
}

static int send_begin(upload_writer *writer, pd_error *err)
{
    Paddock__Internal__V1__SnapshotDescription__PartSize part =
        PADDOCK__INTERNAL__V1__SNAPSHOT_DESCRIPTION__PART_SIZE__INIT;
    part.part = DISK_PART;
    part.size = writer->size;
    Paddock__Internal__V1__SnapshotDescription description =
        PADDOCK__INTERNAL__V1__SNAPSHOT_DESCRIPTION__INIT;
    description.format = DESCRIPTION_FORMAT;
    description.parts = (Paddock__Internal__V1__SnapshotDescription__PartSize *[]){&part};
    description.n_parts = 1;
    Paddock__Internal__V1__SnapshotAccess access =
        access_to(writer->reservation.snapshot_id, writer->reservation.grant);
    Paddock__Internal__V1__WriteSnapshotRequest__Begin begin =
        PADDOCK__INTERNAL__V1__WRITE_SNAPSHOT_REQUEST__BEGIN__INIT;
    begin.snapshot = &access;
    begin.description = &description;
    WriteRequest request = PADDOCK__INTERNAL__V1__WRITE_SNAPSHOT_REQUEST__INIT;
    request.step_case = WRITE_STEP(BEGIN);
    request.begin = &begin;
    return pd_blocking_send(writer->store, &request.base, err);
}

upload_writer *upload_begin(struct job *job, uint64_t size, pd_error *err)
{
    pd_auto(upload_writer) upload_writer *writer = pd_new(upload_writer);
    *writer = (upload_writer){job, size, .hash = EVP_MD_CTX_new()};
    pd_assert(writer->hash && EVP_DigestInit_ex(writer->hash, EVP_sha256(), NULL));
    uint32_t disk_mib = (uint32_t)((size + PD_MIB - 1) / PD_MIB);
    if (workshop_reserve(job, disk_mib, &writer->reservation, err) < 0)
        return NULL;
    writer->store = job_open(job, job->builder->store, &pd_method_write_snapshot);
    return send_begin(writer, err) < 0 ? NULL : pd_take(writer);
}

void upload_writer_free(upload_writer *writer)
{
    if (writer->store)
        pd_blocking_free(writer->store);
    EVP_MD_CTX_free(writer->hash);
    pd_buffer_done(&writer->waiting);
    free(writer);
}

static int send_extent(upload_writer *writer, size_t length, pd_error *err)
{
    Paddock__Internal__V1__Range range = range_of(writer->sent, length);
    Paddock__Internal__V1__Extent extent = PADDOCK__INTERNAL__V1__EXTENT__INIT;
    extent.range = &range;
    extent.data = (ProtobufCBinaryData){length, writer->waiting.data};
    Paddock__Internal__V1__WriteSnapshotRequest__Extents extents =
        PADDOCK__INTERNAL__V1__WRITE_SNAPSHOT_REQUEST__EXTENTS__INIT;
    extents.extents = (Paddock__Internal__V1__Extent *[]){&extent};
    extents.n_extents = 1;
    WriteRequest request = PADDOCK__INTERNAL__V1__WRITE_SNAPSHOT_REQUEST__INIT;
    request.step_case = WRITE_STEP(EXTENTS);
    request.extents = &extents;
    if (pd_blocking_send(writer->store, &request.base, err) < 0)
        return -1;
    writer->sent += length;
    pd_buffer_consume(&writer->waiting, length);
    return 0;
}

int upload_add(upload_writer *writer, const uint8_t *data, size_t length, pd_error *err)
{
    if (length > writer->size - writer->sent - writer->waiting.length)
        return pd_fail(err, PD_INVALID_ARGUMENT, "the upload has more than its size of %ju bytes",
                       (uintmax_t)writer->size);
    if (length == 0)
        return 0;
    pd_assert(EVP_DigestUpdate(writer->hash, data, length));
    pd_buffer_append(&writer->waiting, data, length);
    while (writer->waiting.length >= EXTENT_BYTES)
        if (send_extent(writer, EXTENT_BYTES, err) < 0)
            return -1;
    return 0;
}

static char *final_digest(upload_writer *writer)
{
    uint8_t sum[SHA256_DIGEST_LENGTH];
    char hex[2 * sizeof sum + 1];
    pd_assert(EVP_DigestFinal_ex(writer->hash, sum, NULL));
    pd_hex_encode(hex, sum, sizeof sum);
    return pd_arena_format(&writer->job->arena, DIGEST_PREFIX "%s", hex);
}

static int send_commit(upload_writer *writer, pd_error *err)
{
    Paddock__Internal__V1__WriteSnapshotRequest__Commit commit =
        PADDOCK__INTERNAL__V1__WRITE_SNAPSHOT_REQUEST__COMMIT__INIT;
    WriteRequest request = PADDOCK__INTERNAL__V1__WRITE_SNAPSHOT_REQUEST__INIT;
    request.step_case = WRITE_STEP(COMMIT);
    request.commit = &commit;
    if ((writer->waiting.length > 0 && send_extent(writer, writer->waiting.length, err) < 0) ||
        pd_blocking_send(writer->store, &request.base, err) < 0 ||
        pd_blocking_send(writer->store, NULL, err) < 0)
        return -1;
    Paddock__Internal__V1__WriteSnapshotResponse *response;
    int received = pd_blocking_receive(writer->store, pd_method_write_snapshot.response,
                                       &writer->job->arena, &response, err);
    if (received <= 0)
        return received < 0 ? -1 : pd_fail(err, PD_INTERNAL, "the store did not answer");
    return workshop_confirm(writer->job, &writer->reservation, response->stored_bytes, err);
}

int upload_commit(upload_writer *writer, const char *key, struct upload *upload, pd_error *err)
{
    uint64_t received = writer->sent + writer->waiting.length;
    if (received < writer->size)
        return pd_fail(err, PD_INVALID_ARGUMENT, "the upload ended after %ju of its %ju bytes",
                       (uintmax_t)received, (uintmax_t)writer->size);
    const char *actual = final_digest(writer);
    if (is_digest(key) && strcmp(key, actual) != 0)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "the upload's digest is %s, and not its key; did the file change?", actual);
    *upload =
        (struct upload){*key ? key : actual, actual, writer->size, writer->reservation.snapshot_id};
    return send_commit(writer, err) < 0 ? -1 : uploads_put(&writer->job->scope, upload, err);
}

static int ask_for_bytes(struct job *job, const struct upload *upload, pd_blocking *store,
                         pd_error *err)
{
    Paddock__Internal__V1__GrantBuildSnapshotRequest wish =
        PADDOCK__INTERNAL__V1__GRANT_BUILD_SNAPSHOT_REQUEST__INIT;
    wish.tenant_id = (char *)job->scope.tenant_id;
    wish.snapshot_id = (char *)upload->snapshot_id;
    Paddock__Internal__V1__GrantBuildSnapshotResponse *granted;
    if (workshop_call(job, &pd_method_grant_build_snapshot, &wish, &granted, err) < 0)
        return -1;
    Paddock__Internal__V1__SnapshotAccess access = access_to(upload->snapshot_id, granted->grant);
    Paddock__Internal__V1__Range range = range_of(0, upload->size);
    Paddock__Internal__V1__ReadSnapshotRequest request =
        PADDOCK__INTERNAL__V1__READ_SNAPSHOT_REQUEST__INIT;
    request.snapshot = &access;
    request.ranges = (Paddock__Internal__V1__Range *[]){&range};
    request.n_ranges = 1;
    return pd_blocking_send(store, &request.base, err) < 0 ? -1
                                                           : pd_blocking_send(store, NULL, err);
}

static int receive_bytes(pd_blocking *store, int fd, pd_error *err)
{
    for (;;) {
        pd_autoarena pd_arena arena = {0};
        Paddock__Internal__V1__ReadSnapshotResponse *response;
        int received =
            pd_blocking_receive(store, pd_method_read_snapshot.response, &arena, &response, err);
        if (received <= 0)
            return received;
        for (size_t i = 0; i < response->n_extents; i++) {
            const Paddock__Internal__V1__Extent *extent = response->extents[i];
            if (!extent->range || lseek(fd, (off_t)extent->range->offset, SEEK_SET) < 0)
                return pd_fail(err, PD_INTERNAL, "the store sent a bad extent");
            if (pd_write_all(fd, extent->data.data, extent->data.len, err) < 0)
                return -1;
        }
    }
}

static int fill(struct job *job, const struct upload *upload, int fd, pd_error *err)
{
    if (leases_pin(&job->scope, job->id, upload->snapshot_id, err) < 0)
        return -1;
    pd_auto(pd_blocking) pd_blocking *store =
        job_open(job, job->builder->store, &pd_method_read_snapshot);
    if (ask_for_bytes(job, upload, store, err) < 0 || receive_bytes(store, fd, err) < 0)
        return -1;
    if (ftruncate(fd, (off_t)upload->size) < 0 || lseek(fd, 0, SEEK_SET) < 0)
        return pd_fail_errno(err, errno, "cannot finish the file");
    return 0;
}

int upload_fetch(struct job *job, const struct upload *upload, pd_error *err)
{
    pd_autoclose int fd = images_scratch_file(job->builder->images, err);
    if (fd < 0 || fill(job, upload, fd, err) < 0)
        return pd_wrap(err, "cannot fetch the upload %s", upload->key);
    return pd_take_fd(&fd);
}
