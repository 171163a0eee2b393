#include "cli/copy/transfer.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/copy/save.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/message/message.h"
#include "paddock/v1/files.methods.h"

static int send_contents(pd_stream *stream, int fd, const char *name, pd_error *err)
{
    uint8_t chunk[PD_CHUNK_SIZE];
    Paddock__V1__WriteFileRequest request = PADDOCK__V1__WRITE_FILE_REQUEST__INIT;
    for (uint64_t total = 0; !request.last && !pd_stream_status(stream);) {
        ssize_t count = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk));
        if (count < 0)
            return pd_fail_errno(err, errno, "cannot read %s", name);
        request.data = (ProtobufCBinaryData){(size_t)count, chunk};
        request.last = count == 0;
        pd_stream_send(stream, &request.base);
        show_transferred(total += request.data.len);
        while (!pd_stream_writable(stream))
            pd_loop_turn(pd_stream_loop(stream));
    }
    pd_stream_end(stream);
    return 0;
}

int upload_file(const transfer *t, pd_error *err)
{
    bool piped = pd_text_equal(t->local, "-");
    pd_autoclose int fd = piped ? dup(STDIN_FILENO) : open(t->local, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return pd_fail_errno(err, errno, "cannot read %s", t->local);

    Paddock__V1__WriteFileRequest__Target target = PADDOCK__V1__WRITE_FILE_REQUEST__TARGET__INIT;
    target.path = pd_bytes_of(t->remote);
    target.user = (char *)t->user;
    target.mode = !piped && S_ISREG(status.st_mode) ? status.st_mode & ACCESSPERMS : 0;
    Paddock__V1__WriteFileRequest first = PADDOCK__V1__WRITE_FILE_REQUEST__INIT;
    first.sandbox_id = (char *)t->sandbox_id;
    first.target = &target;

    pd_auto(pd_stream) pd_stream *stream = client_begin(t->api, &pd_method_write_file, &first.base);
    Paddock__V1__WriteFileResponse *response = NULL;
    if (send_contents(stream, fd, t->local, err) < 0 ||
        client_receive(stream, &pd_method_write_file, t->arena, &response, err) < 0)
        return -1;
    return response ? 0 : pd_fail(err, PD_INTERNAL, "the sandbox did not confirm the file");
}

static int receive_contents(const void *user, int fd, file_traits *traits, pd_error *err)
{
    const transfer *t = user;
    Paddock__V1__ReadFileRequest request = PADDOCK__V1__READ_FILE_REQUEST__INIT;
    request.sandbox_id = (char *)t->sandbox_id;
    request.path = pd_bytes_of(t->remote);
    request.user = (char *)t->user;
    pd_auto(pd_stream) pd_stream *stream =
        client_begin(t->api, &pd_method_read_file, &request.base);

    for (uint64_t total = 0;;) {
        pd_autoarena pd_arena arena = {0};
        Paddock__V1__ReadFileResponse *response = NULL;
        if (client_receive(stream, &pd_method_read_file, &arena, &response, err) < 0)
            return -1;
        if (!response)
            return 0;
        if (response->file)
            traits->mode = response->file->mode;
        if (pd_write_all(fd, response->data.data, response->data.len, err) < 0)
            return pd_wrap(err, "%s", t->local);
        if (!isatty(fd))
            show_transferred(total += response->data.len);
    }
}

int download_file(const transfer *t, pd_error *err)
{
    return save_file(t->local, (file_source){receive_contents, t}, t->api->loop, err);
}
