#include "cli/template/upload.h"

#include <errno.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/client/format.h"
#include "cli/template/pack.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "paddock/v1/templates.methods.h"

struct payload {
    const char *name;
    int fd;
    uint64_t size;
    char *key;
};

static int open_temporary(pd_error *err)
{
    const char *folder = pd_text_empty(getenv("TMPDIR")) ? "/var/tmp" : getenv("TMPDIR");
    pd_autofree char *path = pd_format("%s/paddock-XXXXXX", folder);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        return pd_fail_errno(err, errno, "cannot make a file in %s; set TMPDIR", folder);
    unlink(path);
    return fd;
}

static ssize_t read_at(const struct payload *payload, uint8_t *chunk, uint64_t offset,
                       pd_error *err)
{
    ssize_t count = pread(payload->fd, chunk, PD_CHUNK_SIZE, (off_t)offset);
    return count < 0 ? pd_fail_errno(err, errno, "cannot read %s", payload->name) : count;
}

static int measure(struct payload *payload, pd_arena *arena, pd_error *err)
{
    crypto_hash_sha256_state hash;
    crypto_hash_sha256_init(&hash);
    uint8_t chunk[PD_CHUNK_SIZE];
    for (ssize_t count; (count = read_at(payload, chunk, payload->size, err)) != 0;) {
        if (count < 0)
            return -1;
        crypto_hash_sha256_update(&hash, chunk, (size_t)count);
        payload->size += (uint64_t)count;
        cli_meter("Reading %s: %ju MiB", payload->name, (uintmax_t)payload->size >> 20);
    }
    cli_meter_clear();
    uint8_t digest[crypto_hash_sha256_BYTES];
    char digits[2 * sizeof digest + 1];
    crypto_hash_sha256_final(&hash, digest);
    pd_hex_encode(digits, digest, sizeof digest);
    payload->key = pd_arena_format(arena, "sha256:%s", digits);
    return 0;
}

static int send_once(client *api, const struct payload *payload, pd_arena *arena, pd_error *err)
{
    Paddock__V1__WriteUploadRequest request = PADDOCK__V1__WRITE_UPLOAD_REQUEST__INIT;
    request.key = payload->key;
    request.size = payload->size;
    pd_auto(pd_stream) pd_stream *stream =
        client_begin(api, &pd_method_write_upload, &request.base);
    paddock__v1__write_upload_request__init(&request);
    uint8_t chunk[PD_CHUNK_SIZE];
    for (uint64_t sent = 0; !pd_stream_status(stream); sent += request.data.len) {
        ssize_t count = read_at(payload, chunk, sent, err);
        if (count < 0)
            return -1;
        if (count == 0)
            break;
        request.data = (ProtobufCBinaryData){(size_t)count, chunk};
        pd_stream_send(stream, &request.base);
        cli_meter("%ju%%", (uintmax_t)(100 * sent / PD_MAX(payload->size, 1)));
        while (!pd_stream_writable(stream))
            pd_loop_turn(api->loop);
    }
    pd_stream_end(stream);
    Paddock__V1__WriteUploadResponse *response = NULL;
    int result = client_receive(stream, &pd_method_write_upload, arena, &response, err);
    cli_meter_clear();
    return result < 0 || response ? result
                                  : pd_fail(err, PD_INTERNAL, "the API did not confirm the upload");
}

static char *upload(client *api, const char *name, int fd, pd_arena *arena, pd_error *err)
{
    struct payload payload = {name, fd};
    if (measure(&payload, arena, err) < 0)
        return NULL;
    Paddock__V1__GetUploadRequest request = PADDOCK__V1__GET_UPLOAD_REQUEST__INIT;
    request.key = payload.key;
    if (client_call(api, &pd_method_get_upload, &request.base, arena, NULL, err) == 0)
        return payload.key;
    if (err->code != PD_NOT_FOUND)
        return NULL;
    cli_progress("Uploading %s (%s)", name, format_bytes(arena, payload.size));
    for (backoff state = {0}; send_once(api, &payload, arena, err) < 0; pd_sleep_ms(state.pause_ms))
        if (!client_should_retry(api, &state, err, pd_monotonic_ms()))
            return NULL;
    return payload.key;
}

/* A pipe can be read only once, and an upload begins with its size. */
static int spool(int from, const char *name, pd_error *err)
{
    pd_autoclose int fd = open_temporary(err);
    uint8_t chunk[PD_CHUNK_SIZE];
    for (ssize_t count; fd >= 0 && (count = TEMP_FAILURE_RETRY(read(from, chunk, sizeof chunk)));) {
        if (count < 0)
            return pd_fail_errno(err, errno, "cannot read %s", name);
        if (pd_write_all(fd, chunk, (size_t)count, err) < 0)
            return pd_wrap(err, "cannot keep a copy of %s; see TMPDIR", name);
    }
    return pd_take_fd(&fd);
}

char *upload_archive(client *api, const char *path, pd_arena *arena, pd_error *err)
{
    bool is_piped = pd_text_equal(path, "-");
    const char *name = is_piped ? "the archive" : path;
    pd_autoclose int fd = is_piped ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0) {
        pd_error_set_errno(err, errno, "cannot read %s", name);
        return NULL;
    }
    if (S_ISREG(status.st_mode))
        return upload(api, name, fd, arena, err);
    pd_autoclose int copy = spool(fd, name, err);
    return copy < 0 ? NULL : upload(api, name, copy, arena, err);
}

char *upload_context(client *api, const char *folder, const char *dockerfile, pd_arena *arena,
                     pd_error *err)
{
    const char *path = pd_arena_format(arena, "%s.dockerignore", dockerfile);
    if (access(path, F_OK) < 0)
        path = pd_arena_format(arena, "%s/.dockerignore", folder);
    pd_cleanup(ignore_done) ignore_rules rules = {0};
    if (access(path, F_OK) == 0 && ignore_read(&rules, path, err) < 0)
        return NULL;
    pd_autoclose int fd = open_temporary(err);
    if (fd < 0 || pack_context(folder, &rules, fd, err) < 0)
        return NULL;
    return upload(api, "the context", fd, arena, err);
}
