/* COPY and ADD, from the builder's steps through the agent into a scratch folder. */
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/base/file.h"
#include "tests/unit/recipe/archives.h"
#include "tests/unit/recipe/workshop.h"
#include "tests/unit/unit.h"

#define FOLDER (S_IFDIR | 0755)
#define LINK (S_IFLNK | 0777)

/* The working directory is the scratch folder, and so is $D. */
static int try_steps(struct workshop *shop, const char *steps)
{
    shop->base.workdir = shop->folder;
    return workshop_walk(
        shop, pd_arena_format(&shop->arena, "FROM a\nARG D=%s\n%s", shop->folder, steps));
}

static void build(struct workshop *shop, const char *steps)
{
    assert_ok(try_steps(shop, steps), &shop->err);
}

static const char *path_of(struct workshop *shop, const char *name)
{
    return pd_arena_format(&shop->arena, "%s/%s", shop->folder, name);
}

static struct stat status_of(struct workshop *shop, const char *name)
{
    struct stat status;
    assert_int_equal(lstat(path_of(shop, name), &status), 0);
    return status;
}

/* "<mode> <uid>:<gid> <contents or link>" */
static const char *describe(struct workshop *shop, const char *name)
{
    struct stat status = status_of(shop, name);
    pd_autobuffer pd_buffer text = {0};
    char link[100] = "";
    if (S_ISREG(status.st_mode))
        assert_int_equal(pd_file_read(AT_FDCWD, path_of(shop, name), PD_MIB, &text, NULL), 0);
    if (S_ISLNK(status.st_mode))
        assert_true(readlink(path_of(shop, name), link, sizeof link - 1) > 0);
    return pd_arena_format(&shop->arena, "%o %u:%u %s%s", status.st_mode, status.st_uid,
                           status.st_gid, pd_buffer_text(&text), link);
}

#define assert_file(shop, name, description) assert_string_equal(describe(shop, name), description)

static void the_destination_decides_where_a_file_goes(void **state)
{
    struct workshop *shop = *state;
    shop->context = archive_of(MEMBERS({"f", "1", S_IFREG | 04750, .owner = 7, .time = 99},
                                       {"g", "2"}, {"l", .mode = LINK, .link = "g"}),
                               NULL);
    build(shop, "COPY f a/b\nCOPY f c/\nCOPY g c\nCOPY f g .\nCOPY l none* d/");
    assert_file(shop, "a", "40755 0:0 ");
    assert_file(shop, "a/b", "104750 0:0 1");
    assert_int_equal(status_of(shop, "a/b").st_mtime, 99);
    assert_file(shop, "c/f", "104750 0:0 1");
    assert_file(shop, "c/g", "100644 0:0 2");
    assert_file(shop, "g", "100644 0:0 2");
    assert_file(shop, "d/l", "100644 0:0 2");

    assert_int_equal(try_steps(shop, "COPY f g e"), -1);
    assert_contains(shop->err.message, "end the destination with /");
}

static void folders_merge_file_by_file(void **state)
{
    struct workshop *shop = *state;
    shop->context = archive_of(
        MEMBERS({"one/usr/bin/a", "old"}, {"one/kept", "kept"},
                {"one/bin", .mode = LINK, .link = "usr/bin"},
                {"one/link", .mode = LINK, .link = "kept"}, {"two", .mode = S_IFDIR | 0700},
                {"two/bin", .mode = S_IFDIR | 0700}, {"two/bin/a", "new"}, {"two/link", "file"},
                {"two/empty", .mode = S_IFDIR | 01777}, {"two/same", .link = "two/link"},
                {"two/away", .mode = LINK, .link = "/nowhere"}, {"file/usr", "x"},
                {"folder/kept", .mode = FOLDER}),
        NULL);
    build(shop, "COPY one out\nCOPY two out");
    assert_file(shop, "out", "40755 0:0 ");
    assert_file(shop, "out/bin", "120777 0:0 usr/bin");
    assert_file(shop, "out/usr/bin", "40755 0:0 ");
    assert_file(shop, "out/usr/bin/a", "100644 0:0 new");
    assert_file(shop, "out/kept", "100644 0:0 kept");
    assert_file(shop, "out/link", "100644 0:0 file");
    assert_file(shop, "out/empty", "41777 0:0 ");
    assert_file(shop, "out/away", "120777 0:0 /nowhere");
    assert_int_equal(status_of(shop, "out/same").st_ino, status_of(shop, "out/link").st_ino);

    assert_int_equal(try_steps(shop, "COPY file out"), -1);
    assert_contains(shop->err.message, "cannot put a file in place of the directory");
    assert_int_equal(try_steps(shop, "COPY folder out"), -1);
    assert_contains(shop->err.message, "exists and is not a directory");
}

static void chown_and_chmod_reach_what_is_new(void **state)
{
    struct workshop *shop = *state;
    shop->context =
        archive_of(MEMBERS({"s/d", .mode = S_IFDIR | 0700}, {"s/d/f", "1", S_IFREG | 0600}), NULL);
    build(shop,
          "ARG U=5\nCOPY --chown=$U:6 --chmod=go=rX s a/b\nCOPY --chown=8 --chmod=2711 s/d/f a/");
    assert_file(shop, ".", "40700 0:0 ");
    assert_file(shop, "a", "40755 5:6 ");
    assert_file(shop, "a/b/d", "40755 5:6 ");
    assert_file(shop, "a/b/d/f", "100644 5:6 1");
    assert_file(shop, "a/f", "102711 8:8 1");

    assert_int_equal(try_steps(shop, "COPY --chown=no-such-user s c"), -1);
    assert_contains(shop->err.message, "/etc/passwd has no 'no-such-user'");
}

static void add_unpacks_what_is_an_archive(void **state)
{
    struct workshop *shop = *state;
    pd_autobuffer pd_buffer inner = archive_of(MEMBERS({"d/f", "1", .owner = 7}), "xz");
    pd_autobuffer pd_buffer hostile = archive_of(MEMBERS({"../f", "1"}), "gzip");
    static const char zeros[2048];
    shop->context =
        archive_of(MEMBERS({"inner", (char *)inner.data, .size = (int64_t)inner.length},
                           {"hostile", (char *)hostile.data, .size = (int64_t)hostile.length},
                           {"fake.tar", "text"}, {"zeros", zeros, .size = sizeof zeros}),
                   NULL);
    build(shop, "ADD inner a\nADD fake.tar zeros b/\nCOPY inner c\nADD --unpack=false inner d");
    assert_file(shop, "a/d/f", "100644 7:7 1");
    assert_file(shop, "b/fake.tar", "100644 0:0 text");
    assert_int_equal(status_of(shop, "b/zeros").st_size, sizeof zeros);
    assert_int_equal(status_of(shop, "c").st_size, inner.length);
    assert_int_equal(status_of(shop, "d").st_size, inner.length);

    assert_int_equal(try_steps(shop, "ADD hostile e/"), -1);
    assert_contains(shop->err.message, "the archive hostile: '../f' may lead outside");
}

static void here_documents_become_files(void **state)
{
    struct workshop *shop = *state;
    build(shop,
          "ENV A=1\nCOPY <<a <<'b' d/\n\"$A\"\na\n$A\nb\nCOPY --chmod=755 <<-EOF e\n\tx\nEOF");
    assert_file(shop, "d/a", "100644 0:0 \"1\"\n");
    assert_file(shop, "d/b", "100644 0:0 $A\n");
    assert_file(shop, "e", "100755 0:0 x\n");
}

static void a_copy_from_a_stage_keeps_owners_links_and_attributes(void **state)
{
    struct workshop *shop = *state;
    static char large[300001];
    memset(large, 'x', sizeof large - 1);
    shop->context = archive_of(
        MEMBERS({"s/.hidden", "1"}, {"s/d/large", large}, {"s/d/same", .link = "s/d/large"},
                {"s/d/pipe", .mode = S_IFIFO | 0600}, {"s/l", .mode = LINK, .link = "d"}),
        NULL);
    build(shop, "COPY --chown=3:4 s s");
    assert_int_equal(setxattr(path_of(shop, "s/.hidden"), "trusted.a", "b", 1, 0), 0);
    build(shop, "COPY --from=b $D/s whole\nCOPY --from=b $D/s/* matched/\n"
                "COPY --from=c --chown=0 $D/s/l $D/s/.hidden followed/");
    assert_file(shop, "whole/.hidden", "100644 3:4 1");
    assert_int_equal(getxattr(path_of(shop, "whole/.hidden"), "trusted.a", NULL, 0), 1);
    assert_file(shop, "whole/l", "120777 3:4 d");
    assert_file(shop, "whole/d/pipe", "10600 3:4 ");
    assert_file(shop, "whole/d/same", pd_arena_format(&shop->arena, "100644 3:4 %s", large));
    assert_int_equal(status_of(shop, "whole/d/large").st_nlink, 2);
    size_t count;
    pd_directory_list(AT_FDCWD, path_of(shop, "matched"), &shop->arena, &count, NULL);
    assert_int_equal(count, 4);
    assert_file(shop, "followed/pipe", "10600 0:0 ");

    assert_int_equal(try_steps(shop, "COPY --from=b $D/none x"), -1);
    assert_contains(shop->err.message, "--from=b: it has no '/tmp/");
}

static void a_rebuild_runs_only_from_the_first_change(void **state)
{
    struct workshop *shop = *state;
    const char *steps = "WORKDIR w\nCOPY a .\nCOPY b .\nCOPY a c";
    shop->context = archive_of(MEMBERS({"a", "1"}, {"b", "1"}), NULL);
    build(shop, steps);
    assert_int_equal(shop->ran, 4);
    build(shop, steps);
    assert_int_equal(shop->ran, 0);
    assert_int_equal(shop->cached, 4);
    pd_buffer_done(&shop->context);
    shop->context = archive_of(MEMBERS({"a", "1"}, {"b", "2"}), NULL);
    build(shop, steps);
    assert_int_equal(shop->ran, 2);
    assert_file(shop, "w/b", "100644 0:0 2");
    shop->given.skip_cache = true;
    build(shop, steps);
    assert_int_equal(shop->ran, 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        workshop_test(the_destination_decides_where_a_file_goes),
        workshop_test(folders_merge_file_by_file),
        workshop_test(chown_and_chmod_reach_what_is_new),
        workshop_test(add_unpacks_what_is_an_archive),
        workshop_test(here_documents_become_files),
        workshop_test(a_copy_from_a_stage_keeps_owners_links_and_attributes),
        workshop_test(a_rebuild_runs_only_from_the_first_change),
    };
    umask(022);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
