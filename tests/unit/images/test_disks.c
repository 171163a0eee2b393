/* The disks as a whole: their bytes, their size and their soundness. */
#include <unistd.h>

#include "common/base/buffer.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "services/template-builder/disk/tree.h"
#include "tests/unit/images/layers.h"

static int made_of(const bytes *layers, size_t count)
{
    pd_error err;
    int fd = convert(layers, count, ROOMY, &err);
    assert_ok(fd, &err);
    return fd;
}

/* Reads the page at or after `*at` that is no hole. */
static bool next_page(int fd, off_t *at, char page[FS_BLOCK_SIZE])
{
    *at = lseek(fd, *at, SEEK_DATA);
    return *at >= 0 && pread(fd, page, FS_BLOCK_SIZE, *at) == FS_BLOCK_SIZE;
}

/* How many of the disk's pages the other does not have in the same place. */
static size_t pages_apart(int fd, int other)
{
    size_t count = 0;
    char page[FS_BLOCK_SIZE];
    for (off_t at = 0; next_page(fd, &at, page); at += FS_BLOCK_SIZE) {
        char theirs[FS_BLOCK_SIZE] = {0};
        assert_true(pread(other, theirs, sizeof theirs, at) >= 0);
        count += memcmp(page, theirs, sizeof page) != 0;
    }
    return count;
}

static bytes many_files(const char *folder, size_t count, size_t size, pd_arena *arena)
{
    member *files = pd_arena_array(arena, count + 1, sizeof *files);
    for (size_t i = 0; i < count; i++)
        files[i] = (member){pd_arena_format(arena, "%s/file-%zu", folder, i),
                            .data = random_bytes(size, i, arena)};
    return tar_of(files, arena);
}

static void the_same_layers_give_the_same_bytes_on_any_day(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    bytes layer = TAR(&arena, {"a/b", "text", .xattr = "user.x", random_bytes(900, 1, &arena)},
                      SYMLINK("c", "a"));
    pd_autoclose int first = made_of(&layer, 1);
    assert_int_equal(setenv("E2FSPROGS_FAKE_TIME", "1234567890", 1), 0);
    pd_autoclose int second = made_of(&layer, 1);
    assert_int_equal(unsetenv("E2FSPROGS_FAKE_TIME"), 0);
    assert_int_equal(pages_apart(first, second) + pages_apart(second, first), 0);
}

static void a_base_lies_on_the_same_pages_whatever_is_above_it(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    /* The second has so many inodes that its disk is larger. */
    const bytes small[] = {many_files("usr", 2000, 5000, &arena), TAR(&arena, {"usr/a", "x"})};
    const bytes large[] = {small[0], many_files("app", 33000, 0, &arena)};
    pd_autoclose int one = made_of(small, 2), other = made_of(large, 2);
    assert_true(lseek(other, 0, SEEK_END) > lseek(one, 0, SEEK_END));
    assert_sound(other);
    assert_in_range(pages_apart(one, other), 1, 20);
}

static void a_deleted_file_leaves_no_trace(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    const bytes layers[] = {
        TAR(&arena, {"d/hush-name", "hush-text", .xattr = "user.x", bytes_of("hush-attribute")},
            {"hush-too", "hush-text"}, {"replaced", "hush-text"}),
        TAR(&arena, {".wh.d"}, {".wh.hush-too"}, {"replaced", "plain"})};
    for (size_t count = 1; count <= 2; count++) {
        pd_autoclose int fd = made_of(layers, count);
        bool found = false;
        char page[FS_BLOCK_SIZE];
        for (off_t at = 0; next_page(fd, &at, page); at += FS_BLOCK_SIZE)
            found |= memmem(page, sizeof page, "hush", 4) != NULL;
        assert_int_equal(found, count == 1);
    }
}

static void a_disk_is_small_and_can_grow(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    bytes layer = TAR(&arena, {"a", "text"});
    pd_autoclose int fd = made_of(&layer, 1);
    assert_int_equal(lseek(fd, 0, SEEK_END), 256 * PD_MIB);
    assert_int_equal(run_on_disk("resize2fs", "-f", fd, "20G"), 0);
    assert_int_equal(lseek(fd, 0, SEEK_END), 20480 * PD_MIB);
    assert_sound(fd);
    assert_string_equal(disk_listing(fd, &arena), "a=text");
}

/* Past the first flex group and the first meta group, without writing that much. */
static void a_disk_of_any_size_is_sound(void **state)
{
    (void)state;
    static const unsigned groups[] = {15, 16, 17, 63, 64, 65, 130};
    for (size_t i = 0; i < PD_COUNT(groups); i++) {
        pd_error err;
        pd_autoclose int fd = file_of((bytes){0});
        pd_auto(filesystem) filesystem *fs = filesystem_new(fd, ROOMY.bytes, &err);
        assert_non_null(fs);
        pd_auto(tree) tree *names = tree_new(fs, 10, &err);
        fs->next_block = (groups[i] - 1) * (blk64_t)fs->ext->super->s_blocks_per_group;
        assert_ok(tree_make_directory(names, "lost+found", &err), &err);
        assert_ok(tree_end_layer(names, &err), &err);
        assert_ok(filesystem_finish(fs, &err), &err);
        assert_in_range(lseek(fd, 0, SEEK_END) / (128 * PD_MIB), groups[i], groups[i] + 1);
        assert_sound(fd);
    }
}

/* The model of a tree: a listing's lines, by path. */
static void model_remove(pd_map *model, const char *path, bool itself, pd_arena *arena)
{
    pd_autofree char **lines = (char **)pd_map_values(model);
    const char *below = pd_arena_format(arena, "%s/", path);
    for (char **line = lines; *line; line++) {
        const char *rest = pd_text_after(*line, below);
        size_t length = strcspn(*line, "=");
        if (rest && *rest)
            pd_map_remove(model,
                          pd_arena_copy(arena, *line, length - ((*line)[length - 1] == '/')));
    }
    if (itself)
        pd_map_remove(model, path);
}

static void model_directory(pd_map *model, const char *path, pd_arena *arena)
{
    pd_map_put(model, path, pd_arena_format(arena, "%s/", path));
}

static const char *random_path(uint64_t *seed, pd_arena *arena)
{
    pd_autobuffer pd_buffer path = {0};
    for (uint64_t depth = 1 + next_random(seed) % 3; depth--;)
        pd_buffer_printf(&path, "%s%c", path.length ? "/" : "", (int)('a' + next_random(seed) % 3));
    return pd_arena_strdup(arena, pd_buffer_text(&path));
}

/* A whiteout comes last in the layer, and counts as if it had come first. */
static bytes random_layer(uint64_t *seed, pd_map *model, pd_arena *arena)
{
    member members[32] = {0};
    size_t count = 0;
    const char *hidden = random_path(seed, arena);
    bool opaque = next_random(seed) % 2;
    model_remove(model, hidden, !opaque, arena);
    for (int i = 0; i < 6; i++) {
        const char *path = random_path(seed, arena);
        for (size_t end = 1; path[end]; end += 2) {
            members[count] = (member)DIRECTORY(pd_arena_copy(arena, path, end));
            model_directory(model, members[count++].path, arena);
        }
        const char *text = pd_arena_format(arena, "%u", (unsigned)next_random(seed));
        members[count++] = (member){path, text};
        model_remove(model, path, true, arena);
        pd_map_put(model, path, pd_arena_format(arena, "%s=%s", path, text));
    }
    int parent = (int)strlen(hidden) - 1;
    members[count].path =
        opaque ? pd_arena_format(arena, "%s/.wh..wh..opq", hidden)
               : pd_arena_format(arena, "%.*s.wh.%s", parent, hidden, hidden + parent);
    return tar_of(members, arena);
}

static void random_layers_give_what_a_simple_model_does(void **state)
{
    (void)state;
    for (uint64_t round = 0; round < 40; round++) {
        pd_autoarena pd_arena arena = {0};
        uint64_t seed = round;
        pd_map model = {0};
        bytes layers[5];
        for (size_t i = 0; i < PD_COUNT(layers); i++)
            layers[i] = random_layer(&seed, &model, &arena);
        pd_autofree char **lines = (char **)pd_map_values(&model);
        pd_autobuffer pd_buffer expected = {0};
        for (char **line = lines; *line; line++)
            pd_buffer_printf(&expected, "%s%s", expected.length ? " " : "", *line);
        pd_map_done(&model, NULL);

        pd_autoclose int fd = made_of(layers, PD_COUNT(layers));
        assert_string_equal(disk_listing(fd, &arena), pd_buffer_text(&expected));
        assert_sound(fd);
    }
}

static void a_damaged_layer_is_refused_or_gives_a_sound_disk(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    const bytes good =
        TAR(&arena, {"d/a", "1", .xattr = "user.x", bytes_of("y")}, SYMLINK("l", "d"),
            HARDLINK("l/h", "d/a"), {"s", "2", .hole = 9000}, {"d/.wh.a"});
    size_t refused = 0;
    for (uint64_t seed = 0, round = 0; round < 150; round++) {
        char *layer = pd_arena_copy(&arena, good.data, good.length);
        size_t at;
        while (!layer[at = next_random(&seed) % good.length])
            continue;
        layer[at] = "0179/. =\n\xff"[next_random(&seed) % 10];
        pd_error err;
        pd_autoclose int fd = convert(&(bytes){layer, good.length}, 1, ROOMY, &err);
        if (fd >= 0)
            assert_sound(fd);
        else if (!pd_text_after(err.reason, "IMAGE_"))
            fail_msg("%s", err.message);
        refused += fd < 0;
    }
    assert_in_range(refused, 1, 149);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_same_layers_give_the_same_bytes_on_any_day),
        cmocka_unit_test(a_base_lies_on_the_same_pages_whatever_is_above_it),
        cmocka_unit_test(a_deleted_file_leaves_no_trace),
        cmocka_unit_test(a_disk_is_small_and_can_grow),
        cmocka_unit_test(a_disk_of_any_size_is_sound),
        cmocka_unit_test(random_layers_give_what_a_simple_model_does),
        cmocka_unit_test(a_damaged_layer_is_refused_or_gives_a_sound_disk),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
