#include "common/base/buffer.h"
#include "services/guest-agent/boot/modules.h"
#include "tests/unit/scratch.h"

static const struct module_index sample = {
    .dependencies = "kernel/fs/overlay.ko:\n"
                    "kernel/net/br_netfilter.ko: kernel/net/bridge.ko kernel/stp.ko kernel/llc.ko\n"
                    "kernel/net/bridge.ko: kernel/stp.ko kernel/llc.ko\n"
                    "kernel/nf_tables.ko: kernel/libcrc32c.ko\n"
                    "kernel/crc32c-intel.ko:\n"
                    "kernel/crc32c-slow.ko:\n"
                    "kernel/hen.ko:\n"
                    "kernel/egg.ko:",
    .aliases = "# Aliases\n"
               "alias fs-overlay overlay\n"
               "alias rtnl-link-bridge bridge\n"
               "alias crc32c crc32c_intel\n"
               "alias crc32c crc32c_slow\n"
               "alias block-major-[7-9]-* overlay\n"
               "alias broken\n",
    .soft_dependencies = "# Soft dependencies\n"
                         "softdep libcrc32c pre: crc32c post: overlay\n"
                         "softdep hen pre: egg\n"
                         "softdep egg pre: hen\n",
};

/* One that was asked for has a star. */
static const char *resolved(const char *name, pd_arena *arena)
{
    pd_autobuffer pd_buffer text = {0};
    for (struct module_file *file = modules_resolve(&sample, name, arena); file; file = file->next)
        pd_buffer_printf(&text, "%s%s ", strrchr(file->path, '/') + 1, file->asked_for ? "*" : "");
    return pd_arena_strdup(arena, pd_buffer_text(&text));
}

static void test_a_name_gives_its_files_in_order(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"overlay", "overlay.ko* "},
        {"fs-overlay", "overlay.ko* "},
        {"block-major-8-1", "overlay.ko* "},
        {"rtnl_link_bridge", "llc.ko stp.ko bridge.ko* "},
        {"br-netfilter", "llc.ko stp.ko bridge.ko br_netfilter.ko* "},
        {"nf_tables", "crc32c-intel.ko crc32c-slow.ko libcrc32c.ko nf_tables.ko* "},
        {"crc32c", "crc32c-intel.ko* crc32c-slow.ko* "},
        {"hen", "hen.ko* egg.ko "},
        {"over", ""},
        {"broken", ""},
        {"../overlay", ""},
        {"", ""},
    };
    pd_autoarena pd_arena arena = {0};
    for (size_t i = 0; i < PD_COUNT(cases); i++)
        assert_string_equal(resolved(cases[i][0], &arena), cases[i][1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_a_name_gives_its_files_in_order)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
