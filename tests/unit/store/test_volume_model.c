/* Random operations on a volume, and the same on a folder of this machine: Linux is the model. */
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#include "common/message/message.h"
#include "services/snapshot-store/format/segment.h"
#include "tests/unit/store/volume_site.h"

enum { STEPS = 1200, CHECK_EVERY = 150, MAX_OPEN = 6, FILE_SPAN = 3 * SEGMENT_BYTES };

/* A file or directory that is open on both sides. */
struct handle {
    int fd;
    uint64_t inode;
};

struct game {
    struct site *site;
    user *user;
    uint64_t seed;
    struct handle root;
    struct handle files[MAX_OPEN];
    unsigned refusals[ENOTEMPTY + 1];
};

static uint64_t pick(struct game *game, uint64_t choices)
{
    return next_random(&game->seed) % choices;
}

static const char *pick_name(struct game *game)
{
    static const char *const names[] = {"a", "A", "b\xff", "..."};
    return names[pick(game, PD_COUNT(names))];
}

static void handle_done(struct handle *handle)
{
    pd_close(&handle->fd);
}

#define autohandle pd_cleanup(handle_done) struct handle

/* Sends it, sometimes twice, and holds its result against that of the system call. */
static FsResult *agree(struct game *game, long outcome, FsOperation *op)
{
    const unsigned expected = outcome < 0 ? errno : 0;
    const FsBatch *batch = BATCH(game->user, op);
    if (pick(game, 8) == 0)
        run(game->user, batch);
    FsResult *result = run(game->user, batch);
    if (result->error != expected)
        fail_msg("operation %d gave '%s', and Linux '%s'", op->kind_case,
                 strerrordesc_np((int)result->error), strerrordesc_np((int)expected));
    game->refusals[PD_MIN(expected, ENOTEMPTY)]++;
    return result;
}

static uint64_t look_up(struct game *game, uint64_t parent, const char *name)
{
    const FsResult *result = RUN(game->user, op_lookup(game->user, parent, name));
    assert_int_equal(result->error, 0);
    return result->attributes->inode;
}

static struct handle pick_directory(struct game *game)
{
    struct handle at = {dup(game->root.fd), ROOT_INODE};
    for (uint64_t tries = pick(game, 6); tries > 0; tries--) {
        const char *name = pick_name(game);
        int below = openat(at.fd, name, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (below >= 0) {
            close(at.fd);
            at = (struct handle){below, look_up(game, at.inode, name)};
        }
    }
    return at;
}

static bool is_open(const struct game *game, uint64_t inode)
{
    for (size_t i = 0; i < MAX_OPEN; i++)
        if (game->files[i].inode == inode)
            return true;
    return false;
}

static void release_unless_open(struct game *game, uint64_t inode)
{
    if (inode && !is_open(game, inode))
        RUN(game->user, op_release(game->user, inode));
}

static void do_make(struct game *game)
{
    static const uint32_t modes[] = {S_IFREG | 0644, S_IFREG | 0700, S_IFREG | 0600, S_IFDIR | 0755,
                                     S_IFDIR | 0700, S_IFLNK | 0777, S_IFIFO | 0600};
    autohandle at = pick_directory(game);
    const uint32_t mode = modes[pick(game, PD_COUNT(modes))];
    const char *name = pick_name(game);
    FsOperation *op = op_make(game->user, at.inode, name, mode);
    if (S_ISLNK(mode)) {
        op->make->target = pd_bytes_of("no/where");
        agree(game, symlinkat("no/where", at.fd, name), op);
    } else {
        agree(game, S_ISDIR(mode) ? mkdirat(at.fd, name, mode) : mknodat(at.fd, name, mode, 0), op);
    }
}

static void do_remove(struct game *game)
{
    autohandle at = pick_directory(game);
    const char *name = pick_name(game);
    FsOperation *op = op_remove(game->user, at.inode, name, true);
    op->remove->directory = pick(game, 2) == 0;
    const int outcome = unlinkat(at.fd, name, op->remove->directory ? AT_REMOVEDIR : 0);
    release_unless_open(game, agree(game, outcome, op)->held_inode);
}

static void do_rename(struct game *game)
{
    static const unsigned flags[] = {0, 0, 0, RENAME_NOREPLACE, RENAME_EXCHANGE};
    autohandle from = pick_directory(game);
    autohandle to = pick_directory(game);
    const char *name = pick_name(game);
    const char *new_name = pick_name(game);
    const unsigned flag = flags[pick(game, PD_COUNT(flags))];
    FsOperation *op = operation(game->user, "rename");
    op->rename->parent = from.inode;
    op->rename->name = pd_bytes_of(name);
    op->rename->new_parent = to.inode;
    op->rename->new_name = pd_bytes_of(new_name);
    op->rename->no_replace = flag == RENAME_NOREPLACE;
    op->rename->exchange = flag == RENAME_EXCHANGE;
    op->rename->hold = true;
    const int outcome = renameat2(from.fd, name, to.fd, new_name, flag);
    release_unless_open(game, agree(game, outcome, op)->held_inode);
}

static void do_link(struct game *game)
{
    autohandle from = pick_directory(game);
    autohandle to = pick_directory(game);
    const char *name = pick_name(game);
    const char *new_name = pick_name(game);
    if (fstatat(from.fd, name, &(struct stat){0}, AT_SYMLINK_NOFOLLOW) < 0)
        return;
    FsOperation *op = operation(game->user, "link");
    op->link->inode = look_up(game, from.inode, name);
    op->link->parent = to.inode;
    op->link->name = pd_bytes_of(new_name);
    agree(game, linkat(from.fd, name, to.fd, new_name, 0), op);
}

static void do_open(struct game *game)
{
    autohandle at = pick_directory(game);
    const char *name = pick_name(game);
    struct stat status;
    if (fstatat(at.fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(status.st_mode))
        return;
    struct handle *file = &game->files[pick(game, MAX_OPEN)];
    autohandle old = *file;
    *file = (struct handle){openat(at.fd, name, O_RDWR | O_CLOEXEC), look_up(game, at.inode, name)};
    release_unless_open(game, old.inode);
}

/* Often at the edge of a page or a segment, or just beside one. */
static uint64_t pick_extent(struct game *game, uint64_t most)
{
    static const uint64_t units[] = {1, 1, PAGE_BYTES, PAGE_BYTES, SEGMENT_BYTES};
    const uint64_t unit = units[pick(game, PD_COUNT(units))];
    const uint64_t edge = pick(game, most) / unit * unit;
    return pick(game, 3) > 0 || edge == 0 ? edge : edge - 1 + 2 * pick(game, 2);
}

static void do_write(struct game *game)
{
    static const uint64_t longest[] = {64, 6000, 40000, FILE_SPAN};
    const struct handle *file = &game->files[pick(game, MAX_OPEN)];
    struct stat status;
    if (!file->inode || fstat(file->fd, &status) < 0)
        return;
    const size_t length = pick_extent(game, longest[pick(game, PD_COUNT(longest))]);
    /* Few seeds, so that the same pages come back after they were collected. */
    const struct span data =
        pick(game, 6) > 0 ? noise(game->user, length, pick(game, 3))
                          : (struct span){pd_arena_alloc(&game->user->arena, length), length};
    FsOperation *op = op_write(game->user, file->inode, pick_extent(game, FILE_SPAN), data);
    op->write->append = status.st_size < FILE_SPAN && pick(game, 4) == 0;
    const off_t offset = op->write->append ? status.st_size : (off_t)op->write->offset;
    agree(game, pwrite(file->fd, data.data, length, offset), op);
}

static void do_resize(struct game *game)
{
    const struct handle *file = &game->files[pick(game, MAX_OPEN)];
    const uint64_t size = pick_extent(game, FILE_SPAN);
    if (file->inode)
        agree(game, ftruncate(file->fd, (off_t)size), op_resize(game->user, file->inode, size));
}

static void compare_range(struct game *game, struct handle file, uint64_t offset, size_t length)
{
    pd_autofree uint8_t *expected = pd_alloc(length + 1);
    const ssize_t count = pread(file.fd, expected, length, (off_t)offset);
    const FsResult *result = agree(game, count, op_read(game->user, file.inode, offset, length));
    assert_int_equal(result->data.len, count);
    assert_true(count == 0 || memcmp(result->data.data, expected, count) == 0);
}

static void do_read(struct game *game)
{
    const struct handle *file = &game->files[pick(game, MAX_OPEN)];
    const uint64_t offset = pick_extent(game, FILE_SPAN);
    if (file->inode)
        compare_range(game, *file, offset, pick_extent(game, FILE_SPAN));
}

static void compare_directory(struct game *game, struct handle directory);

static void compare_entry(struct game *game, struct handle directory,
                          const Paddock__Internal__V1__FsEntry *entry)
{
    const char *name = pd_arena_copy(&game->user->arena, entry->name.data, entry->name.len);
    const FsAttributes *found = entry->attributes;
    struct stat status;
    assert_int_equal(fstatat(directory.fd, name, &status, AT_SYMLINK_NOFOLLOW), 0);
    assert_int_equal(found->mode, status.st_mode);
    if (!S_ISDIR(found->mode)) {
        assert_int_equal(found->size, status.st_size);
        assert_int_equal(found->link_count, status.st_nlink);
    }
    if (S_ISLNK(found->mode))
        expect_contents(game->user, found->inode, span_of_text("no/where"));
    if (!S_ISDIR(found->mode) && !S_ISREG(found->mode))
        return;
    autohandle handle = {openat(directory.fd, name, O_RDONLY | O_CLOEXEC), found->inode};
    if (S_ISREG(found->mode)) {
        compare_range(game, handle, 0, 3 * PD_MIB);
    } else {
        assert_int_equal(found->parent, directory.inode);
        compare_directory(game, handle);
    }
}

/* One entry at a time, so that positions are tested too. */
static void compare_directory(struct game *game, struct handle directory)
{
    size_t expected;
    assert_non_null(pd_directory_list(directory.fd, ".", &game->user->arena, &expected, NULL));
    FsOperation *op = operation(game->user, "list");
    op->list->inode = directory.inode;
    op->list->limit = 1;
    for (const FsResult *result; (result = RUN(game->user, op))->n_entries > 0; expected--) {
        compare_entry(game, directory, result->entries[0]);
        op->list->after = result->entries[0]->position;
    }
    assert_int_equal(expected, 0);
}

/* Another replica takes over, after all that is garbage has gone. */
static void check_all(struct game *game)
{
    site_restart(game->site);
    game->user->volume.scope.store = game->site->store;
    run_collection(game->site->store, "ann", true);
    compare_directory(game, game->root);
    for (size_t i = 0; i < MAX_OPEN; i++)
        if (game->files[i].inode)
            compare_range(game, game->files[i], 0, 3 * PD_MIB);
    expect_consistent(game->site);
    assert_int_equal(run_scrub(game->site->store, "ann").damaged, 0);
    pd_arena_done(&game->user->arena);
}

static void test_a_volume_does_as_linux_does(void **state)
{
    static void (*const moves[])(struct game *) = {
        do_make, do_make, do_make, do_remove, do_remove, do_rename, do_rename, do_rename,
        do_link, do_open, do_open, do_write,  do_write,  do_write,  do_resize, do_read,
    };
    struct site *site = *state;
    void *folder;
    umask(0);
    assert_int_equal(scratch_setup(&folder), 0);
    pd_auto(user) user *ann = user_new(site->store, "ann", "box");
    struct game game = {site, ann, 1, {open(folder, O_DIRECTORY | O_CLOEXEC), ROOT_INODE}};
    for (size_t i = 0; i < MAX_OPEN; i++)
        game.files[i].fd = -1;

    for (int step = 1; step <= STEPS; step++) {
        moves[pick(&game, PD_COUNT(moves))](&game);
        if (step % CHECK_EVERY == 0)
            check_all(&game);
    }

    static const int met[] = {0, ENOENT, EEXIST, ENOTDIR, EISDIR, EINVAL, EPERM, ENOTEMPTY};
    for (size_t i = 0; i < PD_COUNT(met); i++)
        assert_true(game.refusals[met[i]] > 0);
    assert_true(query_number(site->db, "SELECT count(*) FROM chunks") > 0);
    for (size_t i = 0; i < MAX_OPEN; i++)
        handle_done(&game.files[i]);
    handle_done(&game.root);
    assert_int_equal(scratch_teardown(&folder), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {site_test(test_a_volume_does_as_linux_does)};
    return cmocka_run_group_tests(tests, postgres_setup, postgres_teardown);
}
