#include "common/base/reason.h"
#include "services/host-worker/worker/snapshots/templates.h"
#include "tests/unit/scratch.h"

static const record_entry *load_sandboxes(const char *folder, pd_arena *arena, pd_error *err)
{
    pd_autoclose int dir = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return records_load(dir, &paddock__internal__v1__sandbox_record__descriptor, arena, err);
}

static void format_one_opens_and_what_a_power_cut_left_is_removed(void **state)
{
    pd_autoarena pd_arena arena = {0};
    scratch_write(*state, "whole.json",
                  "{\"format\":1,\"tenantId\":\"t\",\"generation\":3,\"vmId\":\"v\","
                  "\"shape\":{\"vcpus\":1,\"memoryMib\":512,\"diskMib\":10240},\"pooled\":true}",
                  &arena);
    scratch_write(*state, "empty.json", "", &arena);
    scratch_write(*state, "half.json.abc.tmp", "{", &arena);

    const record_entry *entries = load_sandboxes(*state, &arena, NULL);
    assert_non_null(entries);
    assert_string_equal(entries[0].id, "whole");
    const Paddock__Internal__V1__SandboxRecord *record = entries[0].record;
    assert_int_equal(record->generation, 3);
    assert_int_equal(record->shape->memory_mib, 512);
    size_t count;
    assert_non_null(pd_directory_list(AT_FDCWD, *state, &arena, &count, NULL));
    assert_int_equal(count, 1);
}

static void a_newer_format_is_refused_and_kept(void **state)
{
    pd_autoarena pd_arena arena = {0};
    scratch_write(*state, "later.json", "{\"format\":2,\"novel\":1}", &arena);
    for (int attempt = 0; attempt < 2; attempt++) {
        pd_error err;
        assert_null(load_sandboxes(*state, &arena, &err));
        assert_contains(err.message, "later.json is in format 2");
    }
}

static void add_template(const char *folder, const char *name, const char *json, pd_arena *arena)
{
    const char *path = pd_arena_format(arena, "%s/%s", folder, name);
    assert_int_equal(pd_directory_make(path, 0700, NULL), 0);
    scratch_write(path, "template.json", json, arena);
    scratch_write(path, "disk.raw", "x", arena);
}

static void only_usable_templates_are_offered(void **state)
{
    pd_autoarena pd_arena arena = {0};
    add_template(*state, "good", "\xef\xbb\xbf{\"format\":1,\r\n\"digest\":\"d\",\"user\":\"u\"}",
                 &arena);
    add_template(*state, "typo", "{\"format\":1,\"digest\":\"d\",\"usr\":\"u\"}", &arena);
    add_template(*state, "shapeless",
                 "{\"format\":1,\"digest\":\"d\",\"user\":\"u\",\"startArgv\":[\"x\"]}", &arena);
    add_template(*state, "half",
                 "{\"format\":1,\"digest\":\"d\",\"user\":\"u\",\"shape\":{\"vcpus\":2}}", &arena);
    Paddock__Internal__V1__Heartbeat heartbeat = PADDOCK__INTERNAL__V1__HEARTBEAT__INIT;
    templates_describe(*state, &heartbeat, &arena);
    assert_int_equal(heartbeat.n_templates, 1);
    assert_string_equal(heartbeat.templates[0]->name, "good");
    assert_int_equal(heartbeat.templates[0]->min_disk_mib, 1);

    autotemplate disk_template opened;
    pd_error err;
    assert_int_equal(template_open(*state, "typo", &opened, &err), -1);
    assert_contains(err.message, "usr");
    assert_int_equal(template_open(*state, "shapeless", &opened, &err), -1);
    assert_contains(err.message, "needs a shape");
    static const char *const absent[] = {"missing", "good/../good", ""};
    for (size_t i = 0; i < PD_COUNT(absent); i++) {
        assert_int_equal(template_open(*state, absent[i], &opened, &err), -1);
        assert_string_equal(err.reason, PD_REASON_TEMPLATE_NOT_FOUND);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_in_scratch(format_one_opens_and_what_a_power_cut_left_is_removed),
        cmocka_unit_test_in_scratch(a_newer_format_is_refused_and_kept),
        cmocka_unit_test_in_scratch(only_usable_templates_are_offered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
