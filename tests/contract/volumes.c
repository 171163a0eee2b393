/* Volumes in a guest, through the worker's relay to a mock of the store. */
#include "common/message/message.h"
#include "paddock/internal/v1/guest.methods.h"
#include "paddock/v1/files.methods.h"
#include "tests/contract/guest.h"
#include "tests/contract/tests.h"
#include "tests/mocks/volume_store.h"

/* It keeps /data/log open, and appends each line that it is told. */
#define START_LOGGER                                                                               \
    "mkfifo /dev/shm/{told,done}\n"                                                                \
    "(exec 3>>/data/log; while :; do read -r line </dev/shm/told || continue\n"                    \
    " echo $line | dd status=none >&3 && echo ok >/dev/shm/done || echo failed >/dev/shm/done\n"   \
    "done) &>/dev/null &"
#define LOG(line) "echo " line " >/dev/shm/told; cat /dev/shm/done"

static mock_store store;

static memory_volume *new_volume(void)
{
    mock_store_done(&store);
    mock_store_init(&store, NULL);
    return mock_store_volume(&store, "data");
}

static void await(guest *self, pd_stream *call)
{
    pd_error err;
    assert_ok(session_await(self->agent, call, &(session_call){&pd_method_relay_volumes}, &err),
              &err);
}

/* The first `count` of /data, and the same volume as /view, read-only. The store then serves this
 * guest, and no other. */
static guest *with_mounts(guest *self, const char *sandbox_id, uint32_t generation, size_t count)
{
    Paddock__V1__VolumeMount data = PADDOCK__V1__VOLUME_MOUNT__INIT;
    data.volume_id = "data";
    data.path = "/data";
    Paddock__V1__VolumeMount view = data;
    view.path = "/view";
    view.read_only = true;
    const volume_plan plan = {
        {sandbox_id, generation}, (Paddock__V1__VolumeMount *[]){&data, &view}, count};
    pd_stream *call = session_open(self->agent, &pd_method_relay_volumes);
    store.loop = pd_stream_loop(call);
    self->volumes = volume_relay_new(call, &plan, &store.peers);
    await(self, volume_relay_await_mounts(self->volumes));
    return self;
}

static void upload(guest *self, const char *path, const char *text)
{
    Paddock__V1__WriteFileRequest__Target target = PADDOCK__V1__WRITE_FILE_REQUEST__TARGET__INIT;
    target.path = pd_bytes_of(path);
    Paddock__V1__WriteFileRequest write = PADDOCK__V1__WRITE_FILE_REQUEST__INIT;
    write.target = &target;
    write.data = pd_bytes_of(text);
    write.last = true;
    pd_error err;
    assert_ok(
        session_perform(self->agent, &(session_call){&pd_method_write_file, &write.base}, &err),
        &err);
}

void test_mounts_a_volume(void **state)
{
    (void)state;
    memory_volume *data = new_volume();
    guest *one = with_mounts(guest_restore(&the_snapshot), "one", 1, 2);
    /* More than the channel's window, each way. */
    const char *text = text_of("%*s", 1200 * 1024, "end");
    upload(one, "/data/in", text);
    assert_true(strcmp(memory_volume_read(data, "in"), text) == 0);
    assert_string_equal(guest_shell(one, "cp /view/in /data/out; cp /bin/echo /data\n"
                                         "echo 2>/dev/null >/view/new || echo refused"),
                        "refused\n");
    assert_true(strcmp(memory_volume_read(data, "out"), text) == 0);

    /* The agent's own child reads this program while the agent waits for it. */
    command_result result;
    pd_error err;
    assert_ok(session_run(one->agent, (const char *[]){"/view/echo", "ran", NULL}, &result, &err),
              &err);
    assert_string_equal(result.output, "ran\n");
}

void test_volumes_follow_a_snapshot(void **state)
{
    (void)state;
    memory_volume *data = new_volume();
    guest *parent = with_mounts(guest_restore(&the_snapshot), "parent", 1, 2);
    memory_volume_write(data, "note", "old\n");
    assert_string_equal(guest_shell(parent, START_LOGGER LOG("before") "; cat /view/note"),
                        "ok\nold\n");
    await(parent, volume_relay_hold(parent->volumes, false));
    snapshot taken = guest_capture(parent, &(capture_options){0});
    volume_relay_proceed(parent->volumes);
    assert_string_equal(guest_shell(parent, LOG("parent")), "ok\n");
    guest_destroy(parent);

    memory_volume_write(data, "note", "new\n");
    guest *child = with_mounts(guest_restore(&taken), "child", 1, 2);
    assert_string_equal(guest_shell(child, "cat /view/note;" LOG("child")), "new\nok\n");
    guest_destroy(child);

    guest *bare = with_mounts(guest_restore(&taken), "bare", 1, 0);
    assert_string_equal(guest_shell(bare, "ls -A /data /view;" LOG("bare")),
                        "/data:\n\n/view:\nfailed\n");
    assert_string_equal(memory_volume_read(data, "log"), "before\nparent\nchild\n");
    guest_destroy(bare);
    pd_error err;
    assert_ok(runtime_remove_snapshot(the_host.rt, taken.id, &err), &err);
}

void test_volumes_outlive_a_worker(void **state)
{
    (void)state;
    memory_volume *data = new_volume();
    guest *one = with_mounts(guest_restore(&the_snapshot), "one", 1, 1);
    guest_shell(one, START_LOGGER LOG("first"));
    store.lose_answers = true;
    guest_shell(one, "echo second >/dev/shm/told");
    while (store.repeats == 0)
        guest_shell(one, "sleep 0.1");

    guests_hand_over(&one, 1);
    store.lose_answers = false;
    guest_connect(one);
    with_mounts(one, "one", 1, 1);
    assert_string_equal(guest_shell(one, "cat /dev/shm/done"), "ok\n");
    assert_string_equal(memory_volume_read(data, "log"), "first\nsecond\n");
}
