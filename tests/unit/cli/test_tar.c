#include <archive.h>
#include <archive_entry.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/copy/tar.h"
#include "common/base/text.h"
#include "tests/unit/scratch.h"

typedef struct item {
    const char *name; /* NULL ends a list */
    mode_t mode;
    const char *symlink;
    const char *hardlink;
} item;

static pd_error err;

/* Each test works in a new folder, with the target `inside` and its neighbour `outside/secret`. */
static int enter_scratch(void **state)
{

    bool made = scratch_setup(state) == 0 && chdir(*state) == 0 && mkdir("inside", 0700) == 0 &&
                mkdir("outside", 0700) == 0;
    return made ? pd_file_replace(AT_FDCWD, "outside/secret", "kept", 4, 0600, false, NULL) : -1;
}

static int leave_scratch(void **state)
{

    return chdir("/") < 0 ? -1 : scratch_teardown(state);
}

static int archive_of(const item *items)
{
    int fd = memfd_create("tar", MFD_CLOEXEC);
    struct archive *tar = archive_write_new();
    archive_write_set_format_gnutar(tar);
    archive_write_open_fd(tar, fd);
    for (; items->name; items++) {
        struct archive_entry *entry = archive_entry_new();
        archive_entry_set_pathname(entry, items->name);
        archive_entry_set_mode(entry, items->mode);
        archive_entry_set_symlink(entry, items->symlink);
        archive_entry_set_hardlink(entry, items->hardlink);
        archive_entry_set_size(entry, S_ISREG(items->mode) ? 3 : 0);
        assert_int_equal(archive_write_header(tar, entry), ARCHIVE_OK);
        archive_write_data(tar, "new", 3);
        archive_entry_free(entry);
    }
    archive_write_free(tar);
    lseek(fd, 0, SEEK_SET);
    return fd;
}

static int unpack(const item *items, bool with_top)
{
    pd_autoclose int fd = archive_of(items);
    return tar_unpack("inside", with_top, fd, &err);
}

static struct stat status_of(const char *path)
{
    struct stat status = {0};
    lstat(path, &status);
    return status;
}

static void assert_outside_untouched(void)
{
    pd_autoarena pd_arena arena = {0};
    size_t count = 0;
    pd_directory_list(AT_FDCWD, "outside", &arena, &count, NULL);
    assert_int_equal(count, 1);
    assert_int_equal(status_of("outside").st_mode, S_IFDIR | 0700);
    assert_int_equal(status_of("outside/secret").st_mode, S_IFREG | 0600);
    assert_int_equal(status_of("outside/secret").st_size, 4);
    assert_int_equal(status_of("outside/secret").st_nlink, 1);
}

static void nothing_escapes_the_folder(void **state)
{
    pd_autofree char *absolute = pd_format("%s/outside/secret", (char *)*state);
    const item link_out = {"out", S_IFLNK | 0777, "../outside"};
    const item refused[][3] = {
        {{"../outside/secret", S_IFREG | 0666}},
        {{"a/../../outside/new", S_IFREG | 0666}},
        {{absolute, S_IFREG | 0666}},
        {link_out, {"out/secret", S_IFREG | 0666}},
        {link_out, {"out/new", S_IFDIR | 0777}},
        {{"hard", S_IFREG | 0666, .hardlink = "../outside/secret"}},
        {{"hard", S_IFREG | 0666, .hardlink = absolute}},
        {link_out, {"hard", S_IFREG | 0666, .hardlink = "out/secret"}},
    };
    for (size_t i = 0; i < PD_COUNT(refused); i++) {
        assert_int_equal(unpack(refused[i], true), -1);
        assert_outside_untouched();
    }
}

static void a_link_is_replaced_and_never_followed(void **state)
{
    (void)state;
    const item link_to_secret = {"a", S_IFLNK | 0777, "../outside/secret"};
    const item archives[][3] = {
        {link_to_secret, {"a", S_IFREG | 0666}},
        {link_to_secret, {"b", S_IFREG | 0666, .hardlink = "a"}},
        {{"c", S_IFLNK | 0777, "../outside"}, {"c/", S_IFDIR | 0777}},
        {{"d", S_IFDIR | 0555}, {"d", S_IFLNK | 0777, "../outside"}},
        {{"e/", S_IFDIR | 0555}, {"e", S_IFLNK | 0777, "../outside"}},
        {{".", S_IFLNK | 0777, "outside"}, {"secret", S_IFREG | 0666}},
    };
    for (size_t i = 0; i < PD_COUNT(archives); i++) {
        assert_ok(unpack(archives[i], true), &err);
        assert_outside_untouched();
    }
}

/* Appends an entry "b" of mode 0777. */
static void put_raw_entry(int fd, char type, const char *target, const char *contents)
{
    enum { MODE = 100, SIZE = 124, SUM = 148, TYPE = 156, TARGET = 157, MAGIC = 257, BLOCK = 512 };
    char blocks[2 * BLOCK] = "b";
    pd_text_copy(blocks + MODE, 8, "0000777");
    pd_text_format(blocks + SIZE, 12, "%011zo", strlen(contents));
    pd_text_copy(blocks + TARGET, 100, target);
    memcpy(blocks + MAGIC, (char[]){'u', 's', 't', 'a', 'r', 0, '0', '0'}, 8);
    memset(blocks + SUM, ' ', 8);
    blocks[TYPE] = type;
    unsigned sum = 0;
    for (size_t i = 0; i < BLOCK; i++)
        sum += (unsigned char)blocks[i];
    pd_text_format(blocks + SUM, 8, "%06o", sum);
    pd_text_copy(blocks + BLOCK, BLOCK, contents);
    assert_ok(pd_write_all(fd, blocks, sizeof blocks, &err), &err);
}

/* A hard link may bring contents after a pax header. libarchive reads such, but writes none. */
static int link_with_contents(const char *target)
{
    int fd = memfd_create("tar", MFD_CLOEXEC);
    put_raw_entry(fd, 'x', "", "11 mtime=1\n");
    put_raw_entry(fd, '1', target, "new");
    lseek(fd, 0, SEEK_SET);
    return fd;
}

static void a_hard_link_changes_nothing_that_it_leads_to(void **state)
{
    (void)state;
    assert_ok(unpack((item[]){{"a", S_IFLNK | 0777, "../outside/secret"}, {0}}, true), &err);
    pd_autoclose int fd = link_with_contents("a");
    int result = tar_unpack("inside", true, fd, &err);
    assert_outside_untouched();
    assert_int_equal(result, -1);
    assert_contains(err.message, "a hard link with contents");
}

static void privileges_and_devices_stay_behind(void **state)
{
    (void)state;
    const item items[] = {{"./", S_IFDIR | 0777},      {"setuid", S_IFREG | 06755},
                          {"shared", S_IFDIR | 03775}, {"disk", S_IFBLK | 0666},
                          {"pipe", S_IFIFO | 0666},    {0}};
    assert_ok(unpack(items, false), &err);
    assert_int_equal(status_of("inside").st_mode, S_IFDIR | 0700);
    assert_int_equal(status_of("inside/setuid").st_mode, S_IFREG | 0755);
    assert_int_equal(status_of("inside/shared").st_mode, S_IFDIR | 0775);
    assert_int_equal(status_of("inside/disk").st_mode, 0);
    assert_int_equal(status_of("inside/pipe").st_mode, 0);
}

static void a_stream_that_is_cut_short_is_an_error(void **state)
{
    (void)state;
    pd_autoclose int fd = archive_of((item[]){{"file", S_IFREG | 0644}, {0}});
    assert_int_equal(ftruncate(fd, 513), 0);
    assert_int_equal(tar_unpack("inside", true, fd, &err), -1);
}

static void a_folder_survives_the_round_trip(void **state)
{
    (void)state;
    pd_autofree char *long_name = pd_format("sub/%0200d\xff", 0);
    const item items[] = {{"./", S_IFDIR | 0750},
                          {long_name, S_IFREG | 0444},
                          {"empty", S_IFDIR | 0711},
                          {"link", S_IFLNK | 0777, "../outside"},
                          {0}};
    assert_ok(unpack(items, true), &err);
    pd_autoclose int fd = memfd_create("tar", MFD_CLOEXEC);
    assert_ok(tar_pack("inside/", true, fd, &err), &err);
    lseek(fd, 0, SEEK_SET);
    assert_int_equal(mkdir("copy", 0700), 0);
    assert_ok(tar_unpack("copy", true, fd, &err), &err);
    for (const item *each = items; each->name; each++) {
        pd_autofree char *path = pd_format("copy/%s", each->name);
        assert_int_equal(status_of(path).st_mode, each->mode);
        assert_true(!S_ISREG(each->mode) || status_of(path).st_size == 3);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(nothing_escapes_the_folder, enter_scratch, leave_scratch),
        cmocka_unit_test_setup_teardown(a_link_is_replaced_and_never_followed, enter_scratch,
                                        leave_scratch),
        cmocka_unit_test_setup_teardown(a_hard_link_changes_nothing_that_it_leads_to, enter_scratch,
                                        leave_scratch),
        cmocka_unit_test_setup_teardown(privileges_and_devices_stay_behind, enter_scratch,
                                        leave_scratch),
        cmocka_unit_test_setup_teardown(a_stream_that_is_cut_short_is_an_error, enter_scratch,
                                        leave_scratch),
        cmocka_unit_test_setup_teardown(a_folder_survives_the_round_trip, enter_scratch,
                                        leave_scratch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
