#include <semaphore.h>

#include "common/base/buffer.h"
#include "services/template-builder/work/crew.h"
#include "tests/unit/unit.h"

static sem_t begun, gate;
static pd_buffer order;

static void block(void *user)
{
    (void)user;
    sem_post(&begun);
    sem_wait(&gate);
}

static void note(void *name)
{
    pd_buffer_append_text(&order, name);
}

static void a_long_queue_holds_up_only_its_own_tenant(void **state)
{
    (void)state;
    sem_init(&begun, 0, 0);
    sem_init(&gate, 0, 0);
    pd_auto(pd_loop) pd_loop *loop = pd_loop_new();
    struct crew *crew = crew_new(
        loop, &(struct builder_settings){.concurrent_builds = 1, .concurrent_conversions = 1});
    crew_submit(crew, LANE_PULLS, "red", block, NULL, NULL);
    sem_wait(&begun);
    size_t queued = 0;
    for (; crew_check_room(crew, LANE_PULLS, "red", NULL) == 0; queued++)
        crew_submit(crew, LANE_PULLS, "red", note, NULL, "r");
    assert_int_equal(queued, 10000);
    assert_int_equal(crew_check_room(crew, LANE_PULLS, "blue", NULL), 0);
    crew_submit(crew, LANE_PULLS, "blue", note, NULL, "1");
    crew_submit(crew, LANE_PULLS, "blue", note, NULL, "2");
    assert_true(crew_has_idle(crew, LANE_BUILDS));

    sem_post(&gate);
    crew_free(crew);
    assert_int_equal(order.length, queued + 2);
    assert_memory_equal(order.data, "r1r2rr", 6);
    pd_buffer_done(&order);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_long_queue_holds_up_only_its_own_tenant)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
