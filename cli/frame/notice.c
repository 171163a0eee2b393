#include "cli/frame/notice.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/frame/output.h"
#include "common/base/clock.h"

enum { PATIENCE_MS = 2000 };

struct cli_notice {
    const char *text;
    sem_t finished;
    pthread_t thread;
};

static void *wait_and_tell(void *user)
{
    cli_notice *notice = user;
    struct timespec deadline = pd_timespec_from_ms(pd_monotonic_ms() + PATIENCE_MS);
    if (TEMP_FAILURE_RETRY(sem_clockwait(&notice->finished, CLOCK_MONOTONIC, &deadline)) < 0)
        cli_progress("%s", notice->text);
    return NULL;
}

cli_notice *cli_notice_if_slow(const char *text)
{
    if (!isatty(STDERR_FILENO))
        return NULL;
    pd_autofree cli_notice *notice = pd_new(cli_notice);
    notice->text = text;
    sem_init(&notice->finished, 0, 0);
    bool started = pthread_create(&notice->thread, NULL, wait_and_tell, notice) == 0;
    return started ? pd_take(notice) : NULL;
}

void cli_notice_free(cli_notice *notice)
{
    sem_post(&notice->finished);
    pthread_join(notice->thread, NULL);
    free(notice);
}
