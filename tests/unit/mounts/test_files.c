/* What programs see of a mount. */
#include "tests/unit/mounts/bench.h"

static void test_names_links_and_attributes(void **state)
{
    (void)state;
    bench_start();
    assert_string_equal(
        shell("cd data; umask 022; mkdir d; echo text >d/f; ln d/f hard; ln -s d/f soft; mkfifo p\n"
              "chmod 640 hard; chown 12:34 hard; touch -d '1960-01-02 03:04:05.25 UTC' hard\n"
              "mv d e; ls -a . e; readlink soft; cat e/f; stat -c %F p\n"
              "TZ=UTC stat -c '%a %u:%g %h %s %y' e/f; truncate -s 2 hard; cat e/f; echo\n"
              "rmdir e 2>&1 || rm -r e; ls; stat -fc '%b %a' ."),
        ".:\n.\n..\ne\nhard\np\nsoft\n\ne:\n.\n..\nf\nd/f\ntext\nfifo\n"
        "640 12:34 2 5 1960-01-02 03:04:05.250000000 +0000\nte\n"
        "rmdir: failed to remove 'e': Directory not empty\nhard\np\nsoft\n16384 12288\n");
    assert_string_equal(python("outcome(os.mknod, 'data/null', 0o20666, os.makedev(1, 3))\n"
                               "outcome(os.mkdir, 'data/' + 'n' * 256)\n"
                               "outcome(os.setxattr, 'data/hard', 'user.a', b'b')\n"
                               "os.setuid(1234); outcome(open, 'data/hard')\n"
                               "open('data/own', 'x'); print(os.stat('data/own').st_uid)"),
                        "EPERM\nENAMETOOLONG\nENOTSUP\nEACCES\n1234\n");
}

static void test_a_long_listing_has_each_name_once(void **state)
{
    (void)state;
    bench_start();
    assert_string_equal(python("names = [str(n) + 'x' * (n % 250) for n in range(400)]\n"
                               "for name in names: os.mknod('data/' + name)\n"
                               "print(os.listdir('data') == names)\n"
                               "for entry in os.scandir('data'): os.unlink(entry.path)\n"
                               "print(os.listdir('data'))"),
                        "True\n[]\n");
}

static void test_random_work_matches_a_plain_file(void **state)
{
    (void)state;
    bench_start();
    assert_string_equal(
        python("import random; pick = random.Random(6); model = bytearray()\n"
               "both = os.open('data/f', os.O_RDWR | os.O_CREAT)\n"
               "blind = os.open('data/f', os.O_WRONLY)\n"
               "tail = os.open('data/f', os.O_WRONLY | os.O_APPEND)\n"
               "for _ in range(1500):\n"
               " at = pick.randrange(2 << 20); size = pick.randrange(1, 2 << pick.randrange(19))\n"
               " data = pick.randbytes(size); move = pick.randrange(20)\n"
               " if move < 12:\n"
               "  os.pwrite(pick.choice((both, blind)), data, at)\n"
               "  model += bytes(max(0, at - len(model))); model[at:at + size] = data\n"
               " elif move < 15: os.write(tail, data); model += data\n"
               " elif move < 18: assert os.pread(both, size, at) == model[at:at + size]\n"
               " elif move < 19: assert os.stat('data/f').st_size == len(model)\n"
               " else: os.ftruncate(both, at); model = model[:at].ljust(at, b'\\0')\n"
               "print(open('data/f', 'rb').read() == model)"),
        "True\n");
}

static void test_small_writes_travel_together(void **state)
{
    (void)state;
    bench_start();
    shell("dd if=/dev/zero of=data/f bs=512 count=4096 status=none");
    assert_in_range(bench.store.write_batches, 2, 4096 / 10);
}

static void test_a_write_is_stored_while_its_file_stays_open(void **state)
{
    (void)state;
    bench_start();
    program_await(
        python_start("os.write(os.open('data/log', os.O_WRONLY | os.O_CREAT), b'line'); step()"));
    bench_until(strcmp(memory_volume_read(bench.data, "log"), "line") == 0);
}

static void test_an_open_sees_what_others_stored_and_else_uses_the_cache(void **state)
{
    (void)state;
    bench_start();
    assert_string_equal(shell("cat data/f 2>/dev/null || echo none"), "none\n");
    memory_volume_write(bench.data, "f", "first");
    assert_string_equal(shell("cat data/f data/f data/f"), "firstfirstfirst");
    assert_int_equal(bench.store.read_batches, 1);
    /* The same size and the same time. */
    memory_volume_write(bench.data, "f", "other");
    assert_string_equal(shell("cat data/f"), "other");
}

static void test_appends_go_after_those_of_others(void **state)
{
    (void)state;
    bench_start();
    program *logger =
        python_start("log = os.open('data/f', os.O_WRONLY | os.O_APPEND | os.O_CREAT)\n"
                     "step(); os.write(log, b'mine'); os.close(log)");
    program_await(logger);
    memory_volume_write(bench.data, "f", "theirs ");
    program_go_on(logger);
    assert_int_equal(program_await_end(logger), 0);
    assert_string_equal(memory_volume_read(bench.data, "f"), "theirs mine");
}

static void test_a_file_without_a_name_lives_while_it_is_open(void **state)
{
    (void)state;
    bench_start();
    program *user = python_start(
        "gone, replaced = (os.open(n, os.O_RDWR | os.O_CREAT) for n in ('data/a', 'data/b'))\n"
        "again = os.open('data/a', os.O_RDONLY); os.mknod('data/c'); os.mknod('data/closed')\n"
        "os.unlink('data/a'); os.rename('data/c', 'data/b'); os.unlink('data/closed')\n"
        "for file in gone, replaced: os.write(file, b'kept'); os.fsync(file)\n"
        "os.close(gone); print(os.read(again, 9), os.pread(replaced, 9, 0)); step()");
    assert_string_equal(program_await(user), "b'kept' b'kept'\n");
    bench_until(memory_volume_held(bench.data) == 2);
    program_go_on(user);
    bench_until(memory_volume_held(bench.data) == 0);
}

static void test_a_lost_write_fails_the_next_write_close_or_fsync(void **state)
{
    (void)state;
    bench_start();
    bench.store.full = true;
    program *writer = python_start(
        "file = os.open('data/f', os.O_WRONLY | os.O_CREAT)\n"
        "os.write(file, b'a'); outcome(os.close, os.dup(file)); outcome(os.fsync, file)\n"
        "os.write(file, b'b'); os.fstat(file); outcome(os.write, file, b'c'); step()\n"
        "os.pwrite(file, b'room', 0); outcome(os.close, file)");
    assert_string_equal(program_await(writer), "ENOSPC\nENOSPC\nENOSPC\n");
    bench.store.full = false;
    program_go_on(writer);
    assert_string_equal(program_await(writer), "ok\n");
    assert_string_equal(memory_volume_read(bench.data, "f"), "room");
}

static void test_mounts_are_apart_and_may_be_read_only(void **state)
{
    (void)state;
    bench_start();
    bench_relay("one", 2, "data:data other:new/deep/other data:view:ro");
    assert_string_equal(python("open('data/a', 'w').write('a'); os.mknod('new/deep/other/b')\n"
                               "print(*map(os.listdir, ('data', 'new/deep/other', 'view')))\n"
                               "outcome(open, 'view/a', 'w'); outcome(os.unlink, 'view/a')"),
                        "['a'] ['b'] ['a']\nEROFS\nEROFS\n");
    /* The guest's root can undo what its kernel enforces. */
    assert_string_equal(shell("mount -i -o remount,rw view; touch view/c 2>&1 || ls data"),
                        "touch: cannot touch 'view/c': Read-only file system\na\n");
}

static void test_a_mount_that_fails_says_where_and_why(void **state)
{
    (void)state;
    bench_start();
    shell("touch plain");
    pd_error status = bench_try_relay("one", 2, "data:data other:plain");
    assert_int_equal(status.code, PD_FAILED_PRECONDITION);
    assert_contains(status.message, "/plain': cannot open the directory: Not a directory");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BENCH_TEST(test_names_links_and_attributes),
        BENCH_TEST(test_a_long_listing_has_each_name_once),
        BENCH_TEST(test_random_work_matches_a_plain_file),
        BENCH_TEST(test_small_writes_travel_together),
        BENCH_TEST(test_a_write_is_stored_while_its_file_stays_open),
        BENCH_TEST(test_an_open_sees_what_others_stored_and_else_uses_the_cache),
        BENCH_TEST(test_appends_go_after_those_of_others),
        BENCH_TEST(test_a_file_without_a_name_lives_while_it_is_open),
        BENCH_TEST(test_a_lost_write_fails_the_next_write_close_or_fsync),
        BENCH_TEST(test_mounts_are_apart_and_may_be_read_only),
        BENCH_TEST(test_a_mount_that_fails_says_where_and_why),
    };
    return cmocka_run_group_tests(tests, bench_set_up_group, bench_tear_down_group);
}
