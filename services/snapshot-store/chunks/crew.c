#include "services/snapshot-store/chunks/crew.h"

struct assignment {
    struct crew *crew;
    crew_job *job;
    void *user;
};

void crew_init(struct crew *crew, pd_pool *pool)
{
    *crew = (struct crew){.pool = pool};
    pd_monitor_init(&crew->monitor);
}

void crew_done(struct crew *crew)
{
    crew_wait(crew, 0, NULL);
    pd_monitor_done(&crew->monitor);
}

static void run(void *user)
{
    pd_autofree struct assignment *assignment = user;
    struct crew *crew = assignment->crew;
    pd_error err;
    int result = assignment->job(assignment->user, &err);
    PD_LOCK(&crew->monitor);
    if (result < 0 && crew->failure.code == PD_OK)
        crew->failure = err;
    crew->running--;
    pd_monitor_notify(&crew->monitor);
}

void crew_submit(struct crew *crew, crew_job *job, void *user)
{
    struct assignment *assignment = pd_new(struct assignment);
    *assignment = (struct assignment){crew, job, user};
    PD_LOCK(&crew->monitor);
    crew->running++;
    pd_pool_submit(crew->pool, run, NULL, assignment);
}

int crew_wait(struct crew *crew, size_t limit, pd_error *err)
{
    PD_LOCK(&crew->monitor);
    while (crew->running > limit)
        pd_monitor_wait(&crew->monitor);
    return crew->failure.code == PD_OK ? 0 : pd_fail_with(err, &crew->failure);
}
