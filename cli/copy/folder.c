/* A folder travels through a pipe between `tar` in the sandbox and a thread here. */
#include "cli/copy/transfer.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "cli/copy/tar.h"
#include "cli/exec/session.h"
#include "cli/frame/interrupt.h"
#include "common/base/file.h"
#include "common/base/reason.h"
#include "common/message/message.h"
#include "paddock/v1/files.methods.h"

/* Lets the archive be sent in large chunks. */
enum { PIPE_SIZE = 1 << 20 };

typedef struct local_tar {
    int (*work)(const char *folder, bool with_top, int fd, pd_error *err);
    const char *folder;
    bool with_top;
    int fd;
    pd_error err;
    atomic_bool failed;
} local_tar;

static void *run_local_tar(void *user)
{
    local_tar *tar = user;
    tar->failed = tar->work(tar->folder, tar->with_top, tar->fd, &tar->err) < 0;
    pd_close(&tar->fd);
    return NULL;
}

static int run_remote_tar(const transfer *t, bool sending, int fd, pd_error *err)
{
    static const char *const unpack[] = {"tar", "-xpf", "-", "--no-same-owner", NULL};
    static const char *const pack[] = {"tar", "-cf", "-", ".", NULL};
    pd_autobuffer pd_buffer complaint = {0};
    session_spec spec = {
        .sandbox_id = t->sandbox_id,
        .command = command_new(t->arena, sending ? unpack : pack),
        .input = fd,
        .output = fd,
        .error_text = &complaint,
        .progress = show_transferred,
    };
    spec.command->cwd = pd_bytes_of(t->remote);
    spec.command->user = (char *)t->user;
    spec.command->open_stdin = sending;
    Paddock__V1__ExitStatus status;
    if (session_run(t->api, &spec, &status, err) < 0)
        return pd_error_is(err, PD_REASON_COMMAND_NOT_FOUND)
                   ? pd_wrap(err, "copying a folder needs tar in the sandbox")
                   : -1;
    if (status.code == 0)
        return 0;
    const char *text = pd_buffer_text(&complaint);
    return pd_fail(err, PD_ABORTED, "tar in the sandbox ended with status %d: %.*s%s", status.code,
                   (int)strcspn(text, "\n"), text,
                   strstr(text, "Permission denied") ? "; try --user root" : "");
}

static int run_both(const transfer *t, bool sending, bool with_top, pd_error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return pd_fail_errno(err, errno, "cannot make a pipe");
    fcntl(ends[0], F_SETPIPE_SZ, PIPE_SIZE);
    pd_autoclose int session_end = ends[!sending];
    local_tar tar = {sending ? tar_pack : tar_unpack, t->local, with_top, ends[sending]};
    cli_catch_interrupts();
    pthread_t thread;
    int refused = pthread_create(&thread, NULL, run_local_tar, &tar);
    if (refused) {
        pd_close(&tar.fd);
        return pd_fail_errno(err, refused, "cannot start a thread");
    }

    int result = run_remote_tar(t, sending, session_end, err);
    /* When one side fails, the other sees the pipe break. The first to fail knows the cause. */
    bool failed_here_first = tar.failed;
    pd_close(&session_end);
    pthread_join(thread, NULL);
    return failed_here_first || (result == 0 && tar.failed) ? pd_fail_with(err, &tar.err) : result;
}

int upload_folder(const transfer *t, pd_error *err)
{
    Paddock__V1__MakeDirectoryRequest request = PADDOCK__V1__MAKE_DIRECTORY_REQUEST__INIT;
    request.sandbox_id = (char *)t->sandbox_id;
    request.path = pd_bytes_of(t->remote);
    request.user = (char *)t->user;
    Paddock__V1__MakeDirectoryResponse *made = NULL;
    if (client_call(t->api, &pd_method_make_directory, &request.base, t->arena, &made, err) < 0)
        return -1;
    return run_both(t, true, made->created, err);
}

int download_folder(const transfer *t, pd_error *err)
{
    bool is_new = access(t->local, F_OK) < 0;
    if (pd_directory_make(t->local, 0755, err) < 0)
        return -1;
    int result = run_both(t, false, is_new, err);
    if (result < 0 && is_new)
        pd_tree_remove(AT_FDCWD, t->local, NULL);
    return result;
}
