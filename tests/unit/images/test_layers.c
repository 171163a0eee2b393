/* What layers mean, and which are refused. */
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>

#include "common/base/text.h"
#include "tests/unit/images/layers.h"

static pd_arena arena;

#define LAYERS(...)                                                                                \
    (const bytes[]){__VA_ARGS__}, sizeof((const bytes[]){__VA_ARGS__}) / sizeof(bytes)
#define LAYER(...) TAR(&arena, __VA_ARGS__)

static int sound_disk(const bytes *layers, size_t count)
{
    pd_error err;
    int fd = convert(layers, count, ROOMY, &err);
    assert_ok(fd, &err);
    assert_sound(fd);
    return fd;
}

static void assert_gives(const bytes *layers, size_t count, const char *listing)
{
    pd_autoclose int fd = sound_disk(layers, count);
    assert_string_equal(disk_listing(fd, &arena), listing);
}

static void assert_refused(bytes layer, disk_limits limits, const char *reason, const char *words)
{
    pd_error err;
    assert_int_equal(convert(&layer, 1, limits, &err), -1);
    assert_contains(err.message, words);
    assert_string_equal(err.reason, reason);
}

static char *repeated(const char *part, size_t times)
{
    char *text = pd_arena_alloc(&arena, strlen(part) * times + 1);
    for (char *end = text; times--;)
        end = stpcpy(end, part);
    return text;
}

static void no_layers_and_empty_layers_give_an_empty_disk(void **state)
{
    (void)state;
    assert_gives(NULL, 0, "");
    assert_gives(LAYERS(bytes_of(""), tar_of(&(member){0}, &arena)), "");
}

static void paths_count_however_they_are_written(void **state)
{
    (void)state;
    assert_gives(LAYERS(LAYER({"./", .mode = S_IFDIR | 0700}, {"./a", "1"}, {"/b//c", "2"},
                              {"b/x/../d", "3"}, {"-rf *\n", "4"})),
                 "-rf *\n=4 a=1 b/ b/c=2 b/d=3");
    pd_autoclose int fd = sound_disk(LAYERS(LAYER({"./", .mode = S_IFDIR | 0700, .uid = 7})));
    assert_int_equal(disk_stat(fd, "/", NULL).i_mode, S_IFDIR | 0755);
}

/* A library that normalized them would merge the first two. */
static void names_keep_their_bytes(void **state)
{
    (void)state;
    assert_gives(LAYERS(LAYER({"e\xcc\x81", "1"}, {"\xc3\xa9", "2"}, {"\xff", "3"},
                              SYMLINK("l", "e\xcc\x81"), HARDLINK("h", "\xc3\xa9"))),
                 "e\xcc\x81=1 h=2 l->e\xcc\x81 \xc3\xa9=2 \xff=3");
}

static void a_later_entry_replaces_one_of_any_type(void **state)
{
    (void)state;
    assert_gives(
        LAYERS(LAYER({"a/x", "1"}, {"b", "2"}, SYMLINK("c", "b"), {"d/kept", "3"}, {"e", "4"}),
               LAYER({"a", "file"}, DIRECTORY("b"), {"c", "own"}, DIRECTORY("d"),
                     {"e/implied", "5"}, {"f", "first"}, {"f", "second"})),
        "a=file b/ c=own d/ d/kept=3 e/ e/implied=5 f=second");
}

static void whiteouts_hide_only_earlier_layers(void **state)
{
    (void)state;
    bytes base = LAYER({"a/deep/x", "1"}, {"b", "2"}, {"c/old", "3"}, {"kept", "4"});
    assert_gives(LAYERS(base, LAYER({".wh.a"}, {"b", "new"}, {".wh.b"}, {"c/new", "5"}, {".wh.c"},
                                    {".wh.missing"}, {"nowhere/.wh.x"})),
                 "b=new c/ c/new=5 kept=4");
}

static void an_opaque_directory_keeps_its_own_layers_entries_in_any_order(void **state)
{
    (void)state;
    bytes base = LAYER({"d/old", "1"}, {"d/sub/old", "2"}, {"other", "3"});
    const char *expected = "d/ d/sub/ d/sub/new=4 other=3";
    assert_gives(LAYERS(base, LAYER({"d/.wh..wh..opq"}, {"d/sub/new", "4"})), expected);
    assert_gives(LAYERS(base, LAYER({"d/sub/new", "4"}, {"d/.wh..wh..opq"})), expected);
    assert_gives(LAYERS(base, LAYER({"new", "5"}, {".wh..wh..opq"}, {".wh..wh.plnk/1", "6"})),
                 "new=5");
}

static void whiteouts_follow_no_link(void **state)
{
    (void)state;
    assert_gives(LAYERS(LAYER({"lib/x", "1"}, {"usr/x", "2"}),
                        LAYER(SYMLINK("lib", "usr"), {"lib/.wh.x"}, {"lib/.wh..wh..opq"})),
                 "lib->usr usr/ usr/x=2");
}

static void hard_links_share_an_inode_and_outlive_the_first_name(void **state)
{
    (void)state;
    pd_autoclose int fd = sound_disk(
        LAYERS(LAYER({"a", "old"}, HARDLINK("b", "./a"), HARDLINK("a", "a"), {"d/x", "inner"}),
               LAYER(HARDLINK("c", "/b"), {"a", "new"}, HARDLINK("d", "d/x"))));
    assert_string_equal(disk_listing(fd, &arena), "a=new b=old c=old d=inner");
    ext2_ino_t b, c;
    assert_int_equal(disk_stat(fd, "b", &b).i_links_count, 2);
    disk_stat(fd, "c", &c);
    assert_int_equal(b, c);
}

static void links_on_a_path_are_followed_inside_the_image(void **state)
{
    (void)state;
    const char *roundabout = pd_arena_format(&arena, "%sfar", repeated("./", 100));
    assert_gives(
        LAYERS(LAYER(SYMLINK("d/up", "../../../../up"), SYMLINK("d/abs", "/abs"),
                     SYMLINK("long", roundabout)),
               LAYER({"d/up/a", "1"}, {"d/abs/b", "2"}, {"long/c", "3"}, HARDLINK("h", "d/abs/b"))),
        pd_arena_format(&arena,
                        "abs/ abs/b=2 d/ d/abs->/abs d/up->../../../../up far/ far/c=3 h=2 "
                        "long->%s up/ up/a=1",
                        roundabout));
}

static void owners_modes_times_and_devices_are_kept(void **state)
{
    (void)state;
    pd_autoclose int fd = sound_disk(LAYERS(
        LAYER({"su", "x", S_IFREG | 04755, .uid = 100000, .gid = 4000000000, .mtime = 5000000000},
              {"null", .mode = S_IFCHR | 0666, .major = 1, .minor = 3}, DIRECTORY("tmp"),
              {"nvme", .mode = S_IFBLK | 0600, .major = 259, .minor = 0x12345},
              {"pipe", .mode = S_IFIFO | 0600}),
        LAYER({"tmp", .mode = S_IFDIR | 01777, .mtime = 77}, {"tmp/later", "y", .mtime = 99})));
    struct ext2_inode_large su = disk_stat(fd, "su", NULL);
    assert_int_equal(su.i_mode, S_IFREG | 04755);
    assert_int_equal(inode_uid(su), 100000);
    assert_int_equal(su.i_gid | (uint32_t)su.osd2.linux2.l_i_gid_high << 16, 4000000000);
    assert_int_equal((int32_t)su.i_mtime + ((int64_t)su.i_mtime_extra << 32), 5000000000);
    assert_int_equal(disk_stat(fd, "null", NULL).i_block[0], 0x103);
    assert_int_equal(disk_stat(fd, "nvme", NULL).i_block[1], 0x12310345);
    assert_int_equal(disk_stat(fd, "pipe", NULL).i_mode, S_IFIFO | 0600);
    assert_int_equal(disk_stat(fd, "tmp", NULL).i_mode, S_IFDIR | 01777);
    assert_int_equal(disk_stat(fd, "tmp", NULL).i_mtime, 77);
}

static void assert_xattr(int fd, const char *path, const char *name, bytes expected)
{
    bytes found = disk_xattr(fd, path, name, &arena);
    assert_int_equal(found.data != NULL, expected.data != NULL);
    assert_int_equal(found.length, expected.length);
    if (found.data && expected.data)
        assert_memory_equal(found.data, expected.data, found.length);
}

static void extended_attributes_are_kept_and_replaced(void **state)
{
    (void)state;
    static const struct {
        struct posix_acl_xattr_header header;
        struct posix_acl_xattr_entry entries[5];
    } acl = {
        {POSIX_ACL_XATTR_VERSION},
        {{ACL_USER_OBJ, 6}, {ACL_USER, 4, 1000}, {ACL_GROUP_OBJ, 4}, {ACL_MASK, 4}, {ACL_OTHER}}};
    const bytes capability = {"\1\0\0\2\0\x20\0\0\0\0\0\0\0\0\0\0\0\0\0\0", 20};
    const bytes large = random_bytes(3000, 1, &arena), list = {&acl, sizeof acl};
    pd_autoclose int fd = sound_disk(LAYERS(
        LAYER({"ping", "x", .xattr = "security.capability", capability},
              {"large", "x", .xattr = "user.large", large}, {"gone", "x", .xattr = "user.x", large},
              {"d", .mode = S_IFDIR | 0755, .xattr = "user.old", large},
              {"acl", "x", .xattr = "system.posix_acl_access", list},
              {"overlay", "x", .xattr = "trusted.overlay.opaque", bytes_of("y")},
              {"mac", "x", .xattr = "com.apple.provenance", bytes_of("y")}),
        LAYER({".wh.gone"}, {"d", .mode = S_IFDIR | 0755, .xattr = "user.new", bytes_of("")})));
    assert_xattr(fd, "ping", "security.capability", capability);
    assert_xattr(fd, "large", "user.large", large);
    assert_xattr(fd, "acl", "system.posix_acl_access", list);
    assert_xattr(fd, "d", "user.new", bytes_of(""));
    assert_xattr(fd, "d", "user.old", (bytes){0});
    assert_xattr(fd, "overlay", "trusted.overlay.opaque", (bytes){0});
    assert_xattr(fd, "mac", "com.apple.provenance", (bytes){0});
}

static void holes_and_zeros_take_no_blocks(void **state)
{
    (void)state;
    const int64_t hole = (INT64_C(5) << 30) + 100;
    enum { STRIPES = 1500, STRIPE = 2 * FS_BLOCK_SIZE };
    char *striped = pd_arena_alloc(&arena, STRIPES * STRIPE);
    for (int i = 0; i < STRIPES; i++)
        striped[i * STRIPE + i] = 'x';
    const bytes stripes = {striped, STRIPES * STRIPE};
    pd_autoclose int fd =
        sound_disk(LAYERS(LAYER({"lastlog", "end", .hole = hole}, {"striped", .data = stripes},
                                {"gone", .data = stripes}),
                          LAYER({".wh.gone"})));
    struct ext2_inode_large lastlog = disk_stat(fd, "lastlog", NULL);
    assert_int_equal(EXT2_I_SIZE(&lastlog), hole + 3);
    assert_int_equal(lastlog.i_blocks, FS_BLOCK_SIZE / 512);
    assert_memory_equal(disk_read(fd, "lastlog", hole - 1, 4, &arena).data, "\0end", 4);
    assert_in_range(disk_stat(fd, "striped", NULL).i_blocks / 8, STRIPES, STRIPES + 20);
    assert_memory_equal(disk_read(fd, "striped", 0, stripes.length, &arena).data, striped,
                        stripes.length);
}

static void what_is_no_layer_or_would_leave_the_image_is_refused_by_path(void **state)
{
    (void)state;
    bytes whole = LAYER({"big", .data = random_bytes(9000, 1, &arena)});
    const struct {
        bytes layer;
        const char *words;
    } cases[] = {
        {LAYER({"../escape", "x"}), "'../escape' leads outside"},
        {LAYER({"a/../../escape", "x"}), "leads outside"},
        {LAYER(HARDLINK("h", "../../secret")), "/h: the path '../../secret' leads outside"},
        {LAYER(HARDLINK("h", "/not/in/the/image")), "no file of the image"},
        {LAYER(DIRECTORY("d"), HARDLINK("d/h", "d")), "no file of the image"},
        {LAYER(SYMLINK("a", "b"), SYMLINK("b", "a"), {"a/x", "x"}), "/a/x: the symbolic links"},
        {LAYER({"f", "x"}, {"f/below", "x"}), "'f' is not a directory"},
        {LAYER({"d/.wh...", ""}), "names no entry"},
        {LAYER({".wh.", ""}), "names no entry"},
        {LAYER({repeated("n", 256), "x"}), "longer than 255"},
        {LAYER({repeated("./", 2048), "x"}), "longer than 4095"},
        {LAYER(SYMLINK("l", repeated("n", 4096))), "longer than 4095"},
        {LAYER({"f", "x", .uid = INT64_C(1) << 32}), "out of range"},
        {LAYER({"f", "x", .xattr = "system.posix_acl_access", bytes_of("junk")}), "malformed"},
        {LAYER({"f", "x", .xattr = "system.posix_acl_access", bytes_of("")}), "malformed"},
        {random_bytes(5000, 2, &arena), "no tar file"},
        {{whole.data, 5000}, "/big: it is damaged"},
        {compressed(whole, "xz", &arena), "no tar file"},
        {compressed(compressed(whole, "gzip", &arena), "zstd", &arena), "more than once"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++)
        assert_refused(cases[i].layer, ROOMY, PD_REASON_IMAGE_INVALID, cases[i].words);
}

static void size_entries_and_depth_have_limits(void **state)
{
    (void)state;
    const disk_limits small = {PD_MIB, 300};
    member *crumbs = pd_arena_array(&arena, 302, sizeof *crumbs);
    for (int i = 0; i < 290; i++)
        crumbs[i] = (member){pd_arena_format(&arena, "%d", i), "x"};
    assert_refused(tar_of(crumbs, &arena), small, PD_REASON_IMAGE_TOO_LARGE, "more than 1 MiB");
    for (int i = 0; i < 301; i++)
        crumbs[i] = (member){i % 2 ? "same" : ".wh.other"};
    assert_refused(tar_of(crumbs, &arena), small, PD_REASON_IMAGE_TOO_LARGE, "300 entries");

    bytes zeros = {pd_arena_alloc(&arena, 2 * PD_MIB), 2 * PD_MIB};
    bytes bomb = compressed(LAYER({"zeros", .data = zeros}), "zstd", &arena);
    assert_refused(bomb, small, PD_REASON_IMAGE_TOO_LARGE, "images.max_size");
    /* Zeros are an empty tar file with much after its end. */
    assert_refused(compressed(zeros, "gzip", &arena), small, PD_REASON_IMAGE_TOO_LARGE, "1 MiB");
    assert_refused(LAYER({"f", "x", .xattr = "user.x", random_bytes(4090, 1, &arena)}), ROOMY,
                   PD_REASON_IMAGE_TOO_LARGE, "extended attributes");

    const char *deepest = pd_arena_format(&arena, "%sf", repeated("d/", DISK_MAX_DEPTH - 1));
    pd_autoclose int fd = sound_disk(LAYERS(LAYER({deepest, "x"})));
    assert_string_equal(disk_read(fd, deepest, 0, 1, &arena).data, "x");
    assert_refused(
        LAYER(SYMLINK("l", repeated("d/", 200)), {pd_arena_format(&arena, "l/%s", deepest)}), ROOMY,
        PD_REASON_IMAGE_TOO_LARGE, "256 directories deep");
}

static int release(void **state)
{
    (void)state;
    pd_arena_done(&arena);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_layers_and_empty_layers_give_an_empty_disk),
        cmocka_unit_test(paths_count_however_they_are_written),
        cmocka_unit_test(names_keep_their_bytes),
        cmocka_unit_test(a_later_entry_replaces_one_of_any_type),
        cmocka_unit_test(whiteouts_hide_only_earlier_layers),
        cmocka_unit_test(an_opaque_directory_keeps_its_own_layers_entries_in_any_order),
        cmocka_unit_test(whiteouts_follow_no_link),
        cmocka_unit_test(hard_links_share_an_inode_and_outlive_the_first_name),
        cmocka_unit_test(links_on_a_path_are_followed_inside_the_image),
        cmocka_unit_test(owners_modes_times_and_devices_are_kept),
        cmocka_unit_test(extended_attributes_are_kept_and_replaced),
        cmocka_unit_test(holes_and_zeros_take_no_blocks),
        cmocka_unit_test(what_is_no_layer_or_would_leave_the_image_is_refused_by_path),
        cmocka_unit_test(size_entries_and_depth_have_limits),
    };
    return cmocka_run_group_tests(tests, NULL, release);
}
