/* Which of its two sandboxes a bench keeps. */
#include "services/template-builder/steps/bench.h"
#include "services/template-builder/steps/guest.h"
#include "tests/unit/unit.h"

struct fleet {
    struct bench bench;
    struct guest guests[8];
    const char *disks[8]; /* of each guest; NULL once it is closed */
    size_t opened, open;
};

static struct guest *open_sandbox(void *user, const char *disk_id, pd_error *err)
{
    (void)err;
    struct fleet *fleet = user;
    assert_true(++fleet->open <= 2);
    fleet->disks[fleet->opened] = disk_id;
    return &fleet->guests[fleet->opened++];
}

static void close_sandbox(void *user, struct guest *guest)
{
    struct fleet *fleet = user;
    fleet->open--;
    fleet->disks[guest - fleet->guests] = NULL;
}

static int save_sandbox(void *user, struct guest *guest, const char *key, pd_arena *arena,
                        const char **disk_id, pd_error *err)
{
    (void)user, (void)guest, (void)key, (void)arena, (void)err;
    *disk_id = "changed";
    return 0;
}

static void report(void *user, const struct step *step, enum step_outcome outcome)
{
    (void)user, (void)step, (void)outcome;
}

/* As a RUN does that mounts from several stages. */
static int read_others(struct guest *guest, void *user, pd_error *err)
{
    struct fleet *fleet = user;
    static const char *const sources[] = {"a", "b", "base", "a"};
    for (size_t i = 0; i < PD_COUNT(sources); i++) {
        const struct guest *source = bench_sandbox(&fleet->bench, sources[i], err);
        assert_ptr_not_equal(source, guest);
        assert_string_equal(fleet->disks[source - fleet->guests], sources[i]);
        assert_non_null(fleet->disks[guest - fleet->guests]);
    }
    return 0;
}

static void a_steps_sandbox_outlasts_all_its_sources(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    struct fleet fleet = {0};
    const struct walk_host host = {.user = &fleet,
                                   .open_sandbox = open_sandbox,
                                   .save_sandbox = save_sandbox,
                                   .close_sandbox = close_sandbox,
                                   .report = report};
    fleet.bench = (struct bench){&host, &arena};
    struct scope scope = {.disk.id = "base", .skips_cache = true};
    struct key key;
    key_begin(&key, scope.disk.id, "run");
    pd_error err;
    assert_ok(bench_change_disk(&fleet.bench, &scope, &key, read_others, &fleet, &err), &err);
    assert_ptr_equal(bench_sandbox(&fleet.bench, "changed", &err), &fleet.guests[0]);
    bench_done(&fleet.bench);
    assert_int_equal(fleet.open, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_steps_sandbox_outlasts_all_its_sources),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
