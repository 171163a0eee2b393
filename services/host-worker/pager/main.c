/* paddock-pager serves a host's disks and RAM images over FUSE. launch.h says how to start it.
 * It has no orderly shutdown: every start recovers as if from SIGKILL. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/confine/confine.h"
#include "services/host-worker/pager/control.h"
#include "services/host-worker/pager/launch.h"
#include "services/host-worker/pager/mount/session.h"

/* The lock is on a descriptor of our own, so it goes when the last thread of its holder has. */
static int outwait_earlier_pager(pd_error *err)
{
    int folder = openat(PAGER_FD_DATA, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 || TEMP_FAILURE_RETRY(flock(folder, LOCK_EX)) < 0)
        return pd_fail_errno(err, errno, "cannot lock the data folder");
    return 0;
}

static void *keep_merging(void *files)
{
    for (;;)
        if (store_merge(files) == 0)
            store_await_merge(files);
    return NULL;
}

static int run(file_system *system, pd_error *err)
{
    pd_raise_file_limit();
    if (pd_confine(NULL, err) < 0 || outwait_earlier_pager(err) < 0)
        return -1;
    mount_memory *memory = mount_memory_map(PAGER_FD_MEMORY, err);
    system->files = memory ? store_open(PAGER_FD_DATA, err) : NULL;
    if (!system->files)
        return -1;
    handles_init(&system->open, &memory->open, system->files);
    waiting *waiters = waiting_new(&memory->waiting, system);
    if (store_sweep(system->files, err) < 0 ||
        session_start(PAGER_FD_FUSE, memory, system, waiters, err) < 0)
        return -1;
    pthread_t merger;
    int cause = pthread_create(&merger, NULL, keep_merging, system->files);
    if (cause != 0)
        return pd_fail_errno(err, cause, "cannot start a thread");
    return control_serve(PAGER_FD_CONTROL, system->files, waiters, err);
}

int main(int argc, char **argv)
{
    uint64_t worker;
    if (argc != 2 || pd_parse_unsigned(argv[1], UINT32_MAX, &worker, NULL) < 0) {
        (void)fputs("usage: " PAGER_PROGRAM " WORKER_UID\n"
                    "Serves a host's disks and RAM images. paddock-host-helper starts it.\n",
                    stderr);
        return 2;
    }
    /* Whoever reads its log may go with the helper's container, and the pager must not. */
    (void)signal(SIGPIPE, SIG_IGN);
    pd_log_setup("pager", PD_LOG_INFO, PD_LOG_TEXT);
    file_system system = {.data_folder = PAGER_FD_DATA, .worker = worker};
    pd_error err;
    if (run(&system, &err) < 0)
        pd_log_error("%s", err.message);
    /* Not a return: other threads may be using `system`. */
    _exit(EXIT_FAILURE);
}
