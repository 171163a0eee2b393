#include "tests/unit/recipe/workshop.h"

#include <stdlib.h>

#include "common/base/file.h"
#include "common/message/message.h"
#include "services/guest-agent/guest/defaults.h"
#include "tests/unit/recipe/archives.h"
#include "tests/unit/unit.h"

static pd_stream *open_call(struct guest *guest, const pd_method *method)
{
    struct workshop *shop = PD_CONTAINER(guest, struct workshop, guest);
    pd_stream *caller;
    pd_stream *callee;
    pd_assert(!strstr(method->path, "ProcessService"));
    pd_stream_pair(shop->agent.loop, &caller, &callee);
    agent_serve(&shop->agent, method->path, callee, false);
    return caller;
}

static void *run_loop(void *loop)
{
    pd_loop_run(loop);
    return NULL;
}

int workshop_setup(void **state)
{
    struct workshop *shop = *state = pd_new(struct workshop);
    shop->folder = mkdtemp(pd_arena_strdup(&shop->arena, "/tmp/paddock-test-XXXXXX"));
    paddock__v1__recipe__init(&shop->given);
    paddock__v1__template_config__init(&shop->base);
    shop->given.context = "context";
    struct agent *agent = &shop->agent;
    agent->loop = pd_loop_new();
    agent->file_pool = pd_pool_new(agent->loop, 2);
    agent->defaults =
        defaults_new(&(ActivateRequest)PADDOCK__INTERNAL__V1__ACTIVATE_REQUEST__INIT, false);
    shop->guest = (struct guest){{agent->loop, 60000}, open_call};
    return pthread_create(&shop->thread, NULL, run_loop, agent->loop);
}

static void count_calls(void *user)
{
    struct workshop *shop = user;
    shop->open = shop->agent.defaults->references - 1;
}

int workshop_teardown(void **state)
{
    pd_autofree struct workshop *shop = *state;
    do
        pd_loop_call(shop->agent.loop, count_calls, shop);
    while (shop->open > 0);
    pd_loop_stop(shop->agent.loop);
    pthread_join(shop->thread, NULL);
    pd_pool_free(shop->agent.file_pool);
    pd_loop_free(shop->agent.loop);
    defaults_unref(shop->agent.defaults);
    int result = pd_tree_remove(AT_FDCWD, shop->folder, NULL);
    pd_buffer_done(&shop->context);
    pd_buffer_done(&shop->bases);
    pd_map_done(&shop->cache, NULL);
    pd_arena_done(&shop->arena);
    return result;
}

static int find_base(void *user, const Paddock__V1__ImageSource *image, const char *template,
                     pd_arena *arena, struct disk *base, pd_error *err)
{
    struct workshop *shop = user;
    const char *name = image ? image->reference : pd_arena_format(arena, "<%s>", template);
    if (strcmp(name, "missing") == 0)
        return pd_fail_reason(err, PD_NOT_FOUND, "IMAGE_NOT_FOUND", "there is no such image");
    pd_buffer_printf(&shop->bases, "%s ", name);
    *base = (struct disk){name, &shop->base, name};
    return 0;
}

static int find_cached(void *user, const char *key, pd_arena *arena, const char **disk_id,
                       pd_error *err)
{
    (void)arena, (void)err;
    struct workshop *shop = user;
    *disk_id = shop->has_everything_cached ? key : pd_map_get(&shop->cache, key);
    return *disk_id != NULL;
}

static struct guest *open_sandbox(void *user, const char *disk_id, pd_error *err)
{
    (void)disk_id, (void)err;
    struct workshop *shop = user;
    assert_true(++shop->open <= 2);
    return &shop->guest;
}

static int save_sandbox(void *user, struct guest *guest, const char *key, pd_arena *arena,
                        const char **disk_id, pd_error *err)
{
    (void)guest, (void)err;
    struct workshop *shop = user;
    *disk_id = pd_arena_format(arena, "disk-%u", ++shop->saved);
    pd_map_put(&shop->cache, key, (void *)*disk_id);
    return 0;
}

static void close_sandbox(void *user, struct guest *guest)
{
    (void)guest;
    ((struct workshop *)user)->open--;
}

static int open_upload(void *user, const char *key, pd_error *err)
{
    (void)key, (void)err;
    return descriptor_of(&((struct workshop *)user)->context);
}

static void report(void *user, const struct step *step, enum step_outcome outcome)
{
    (void)step;
    struct workshop *shop = user;
    shop->ran += outcome == STEP_RAN;
    shop->cached += outcome == STEP_CACHED;
}

int workshop_walk(struct workshop *shop, const char *dockerfile)
{
    const struct walk_host host = {shop,          "/tmp",       find_base,
                                   find_cached,   open_sandbox, save_sandbox,
                                   close_sandbox, open_upload,  report};
    shop->ran = shop->cached = 0;
    pd_buffer_truncate(&shop->bases, 0);
    shop->given.dockerfile = pd_bytes_of(dockerfile);
    const struct recipe *recipe = recipe_read(&shop->given, &shop->arena, &shop->err);
    int result =
        recipe ? recipe_walk(recipe, &host, &shop->arena, &shop->result, &shop->failure, &shop->err)
               : -1;
    assert_int_equal(shop->open, 0);
    return result;
}
