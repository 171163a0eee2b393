#include <endian.h>
#include <lzma.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "services/template-builder/context/select.h"
#include "services/template-builder/context/unpack.h"
#include "tests/unit/recipe/archives.h"
#include "tests/unit/unit.h"

#define LINK (S_IFLNK | 0777)

static tree *unpack_bytes(const pd_buffer *bytes, pd_error *err)
{
    pd_autoclose int fd = descriptor_of(bytes);
    return unpack_descriptor(&(struct unpacking){"/tmp"}, fd, err);
}

static tree *unpack(const struct member *members, const char *filter, pd_error *err)
{
    pd_autobuffer pd_buffer bytes = archive_of(members, filter);
    return unpack_bytes(&bytes, err);
}

static void each_compression_gives_the_same_files(void **state)
{
    (void)state;
    static const char *const filters[] = {NULL, "gzip", "bzip2", "xz", "zstd"};
    static char sparse[200000];
    sparse[70000] = 'x';
    for (size_t i = 0; i < PD_COUNT(filters); i++) {
        pd_error err;
        pd_auto(tree) tree *files =
            unpack(MEMBERS({"./a//caf\xc3\xa9", "old"}, {"/a/caf\xc3\xa9", "new"}, {"\xff", "raw"},
                           {"holes", sparse, .size = sizeof sparse}),
                   filters[i], &err);
        assert_non_null(files);
        static char read[sizeof sparse];
        assert_ok(tree_read(files, tree_find(files, "/a/caf\xc3\xa9")->content, 0, read, 3, &err),
                  &err);
        assert_memory_equal(read, "new", 3);
        assert_ok(tree_read(files, tree_find(files, "/holes")->content, 0, read, sizeof read, &err),
                  &err);
        assert_memory_equal(read, sparse, sizeof sparse);
        assert_non_null(tree_find(files, "/\xff"));
        assert_true(tree_find(files, "/a")->implied);
    }
}

static void assert_refused(const struct member *members, const char *cause)
{
    pd_error err;
    assert_null(unpack(members, NULL, &err));
    assert_contains(err.message, cause);
}

static void paths_that_could_lead_outside_are_refused(void **state)
{
    (void)state;
    assert_refused(MEMBERS({"../a", "x"}), "'../a' may lead outside");
    assert_refused(MEMBERS({"a/../../b", "x"}), "may lead outside");
    assert_refused(MEMBERS({"a", .mode = LINK, .link = "/tmp"}, {"a/b/c", "x"}),
                   "'a/b/c' goes through 'a', which is a link");
    assert_refused(MEMBERS({"a", "x"}, {"a/b", "x"}), "which is no directory");
    assert_refused(MEMBERS({"a/b", "x"}, {"a", .mode = LINK, .link = "/"}), "both a directory");
    assert_refused(MEMBERS({".", "x"}), "both a directory");
    assert_refused(MEMBERS({"a", .link = "/etc/passwd"}), "no earlier file in it");
    assert_refused(MEMBERS({"b", "x"}, {"a", .link = "../b"}), "no earlier file in it");
}

static void a_damaged_archive_is_refused(void **state)
{
    (void)state;
    pd_error err;
    static const char large[5000];
    pd_autobuffer pd_buffer bytes = archive_of(MEMBERS({"a", large, .size = sizeof large}), NULL);
    pd_buffer_truncate(&bytes, 3000);
    assert_null(unpack_bytes(&bytes, &err));
    assert_contains(err.message, "damaged or cut short");
    memset(bytes.data, 'x', bytes.length);
    assert_null(unpack_bytes(&bytes, &err));
    assert_contains(err.message, "no tar archive");
}

static void sizes_have_limits(void **state)
{
    (void)state;
    pd_error err;
    pd_auto(tree) tree *files = tree_new("/tmp", &err);
    assert_int_equal(tree_check_room(files, TREE_MAX_BYTES, &err), 0);
    assert_int_equal(tree_check_room(files, TREE_MAX_BYTES + 1, &err), -1);
    assert_contains(err.message, "more than 10 GiB");

    /* Few entries, each with many parents. */
    char path[4000] = "";
    int result = 0;
    for (unsigned i = 0; result == 0 && i < 100; i++) {
        for (int used = sprintf(path, "%u", i); used < 3900; used += 4)
            memcpy(path + used, "/abc", 5);
        result = tree_add(files, &(struct entry){path, S_IFREG}, &err);
    }
    assert_contains(err.message, "exceed 64 MiB");
}

static void assert_bytes_refused(const pd_buffer *bytes, const char *cause)
{
    pd_error err;
    assert_null(unpack_bytes(bytes, &err));
    assert_contains(err.message, cause);
}

static void an_xz_stream_cannot_ask_for_any_memory(void **state)
{
    (void)state;
    pd_autobuffer pd_buffer bytes = archive_of(MEMBERS({"a", "x"}), "xz");
    /* The block's header: its size, flags, the filter, the dictionary's size, padding, a CRC. */
    uint8_t *block = bytes.data + LZMA_STREAM_HEADER_SIZE;
    assert_memory_equal(block, "\x02\x00\x21\x01", 4);
    block[4] = 36; /* 1 GiB */
    uint32_t sum = htole32(lzma_crc32(block, 8, 0));
    memcpy(block + 8, &sum, sizeof sum);
    assert_bytes_refused(&bytes, "more than 128 MiB of memory");
}

static void each_compression_notices_an_early_end(void **state)
{
    (void)state;
    static const char *const filters[] = {"gzip", "bzip2", "xz", "zstd"};
    static char large[5 * PD_MIB];
    for (size_t i = 0; i < PD_COUNT(filters); i++) {
        pd_autobuffer pd_buffer bytes =
            archive_of(MEMBERS({"a", large, .size = sizeof large}), filters[i]);
        pd_auto(tree) tree *whole = unpack_bytes(&bytes, NULL);
        assert_non_null(whole);
        pd_buffer_truncate(&bytes, bytes.length / 2);
        assert_bytes_refused(&bytes, "it is ");
    }
}

static void compressions_do_not_nest(void **state)
{
    (void)state;
    pd_autobuffer pd_buffer inner = archive_of(MEMBERS({"a", "x"}), "zstd");
    /* A frame of one raw block. */
    assert_true(inner.length < 256);
    const uint8_t size = (uint8_t)inner.length;
    const uint8_t head[] = {0x28,      0xb5, 0x2f, 0xfd, 0x20, size, (uint8_t)(size << 3 | 1),
                            size >> 5, 0};
    pd_autobuffer pd_buffer outer = {0};
    pd_buffer_append(&outer, head, sizeof head);
    pd_buffer_append(&outer, inner.data, inner.length);
    assert_bytes_refused(&outer, "no tar archive");
}

static void a_gzip_header_cannot_be_endless(void **state)
{
    (void)state;
    pd_autobuffer pd_buffer bytes = {0};
    pd_buffer_append(&bytes, "\x1f\x8b\x08\x08\0\0\0\0\0\x03", 10);
    while (bytes.length < 5 * PD_MIB)
        pd_buffer_append_text(&bytes, "the-name-of-the-file-goes-on-and-on-");
    assert_bytes_refused(&bytes, "unpack to nothing");
}

static void a_sparse_map_cannot_be_endless(void **state)
{
    (void)state;
    pd_autobuffer pd_buffer map = {0};
    pd_buffer_append_text(&map, "999999999\n");
    while (map.length < 5 * PD_MIB)
        pd_buffer_append_text(&map, "000000000000000000000000000000000000001\n");
    pd_autobuffer pd_buffer bytes =
        archive_of(MEMBERS({"pax", "22 GNU.sparse.major=1\n22 GNU.sparse.minor=0\n"},
                           {"a", pd_buffer_text(&map)}),
                   NULL);
    /* The first member becomes the second's extended header, and its checksum follows. */
    enum { CHECKSUM = 148, TYPE = 156 };
    char *header = (char *)bytes.data;
    unsigned long sum = strtoul(header + CHECKSUM, NULL, 8) + 'x' - (unsigned char)header[TYPE];
    header[TYPE] = 'x';
    (void)snprintf(header + CHECKSUM, 7, "%06lo", sum & 0777777);
    assert_bytes_refused(&bytes, "headers exceed 4 MiB");
}

static const char *select_text(const tree *files, const char *pattern, bool follow, pd_arena *arena)
{
    pd_cleanup(picks_done) struct picks picks = {0};
    pd_error err;
    if (tree_select(files, pattern, follow, &picks, &err) < 0)
        return pd_arena_strdup(arena, err.message);
    const char *text = "";
    for (size_t i = 0; i < picks_count(&picks); i++)
        text = pd_arena_format(arena, "%s%s=%s;", text, picks_at(&picks, i).name,
                               picks_at(&picks, i).entry->path);
    return text;
}

static void sources_and_links_stay_inside_the_context(void **state)
{
    (void)state;
    pd_auto(tree) tree *files =
        unpack(MEMBERS({".env", "x"}, {"a.txt", "x"}, {"a[0]", "x"}, {"etc/hosts", "x"},
                       {"etc-b/hosts", "x"}, {"l/abs", .mode = LINK, .link = "/etc/hosts"},
                       {"l/up", .mode = LINK, .link = "../../../etc"},
                       {"l/out", .mode = LINK, .link = "/etc/passwd"},
                       {"l/loop", .mode = LINK, .link = "loop"}),
               NULL, NULL);
    static const char *const cases[][2] = {
        {".", "=;"},
        {"../../a.txt", "a.txt=/a.txt;"},
        {"/etc/", "etc=/etc;"},
        {"*.*", ".env=/.env;a.txt=/a.txt;"},
        {"etc*/h?sts", "hosts=/etc/hosts;hosts=/etc-b/hosts;"},
        {"a[[]0]", "a[0]=/a[0];"},
        {"none*", ""},
        {"l/*", "abs=/etc/hosts;loop=/l/loop;out=/l/out;up=/etc;"},
        {"l/up/hosts", "hosts=/etc/hosts;"},
        {"l/up/passwd", "it has no 'l/up/passwd'"},
        {"/etc/passwd", "it has no '/etc/passwd'"},
        {"a.txt/b", "it has no 'a.txt/b'"},
    };
    pd_autoarena pd_arena arena = {0};
    for (size_t i = 0; i < PD_COUNT(cases); i++)
        assert_string_equal(select_text(files, cases[i][0], true, &arena), cases[i][1]);
    assert_string_equal(select_text(files, "l/abs", false, &arena), "abs=/l/abs;");
    assert_int_equal(tree_below(files, tree_find(files, "/etc")).count, 1);
}

static void links_in_a_circle_cannot_make_a_glob_endless(void **state)
{
    (void)state;
    pd_auto(tree) tree *files = unpack(
        MEMBERS({"a", .mode = LINK, .link = "."}, {"b", .mode = LINK, .link = "."}), NULL, NULL);
    pd_autoarena pd_arena arena = {0};
    assert_contains(
        select_text(files, "*/*/*/*/*/*/*/*/*/*/*/*/*/*/*/*/*/*/*/*/*/*/*/*/*/*/*/*", true, &arena),
        "too many files");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_compression_gives_the_same_files),
        cmocka_unit_test(paths_that_could_lead_outside_are_refused),
        cmocka_unit_test(a_damaged_archive_is_refused),
        cmocka_unit_test(sizes_have_limits),
        cmocka_unit_test(an_xz_stream_cannot_ask_for_any_memory),
        cmocka_unit_test(each_compression_notices_an_early_end),
        cmocka_unit_test(compressions_do_not_nest),
        cmocka_unit_test(a_gzip_header_cannot_be_endless),
        cmocka_unit_test(a_sparse_map_cannot_be_endless),
        cmocka_unit_test(sources_and_links_stay_inside_the_context),
        cmocka_unit_test(links_in_a_circle_cannot_make_a_glob_endless),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
