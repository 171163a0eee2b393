#include "services/credential-broker/keys/wrap.h"
#include "tests/unit/scratch.h"

#define LOWER "00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff"
#define UPPER "00112233445566778899AABBCCDDEEFF00112233445566778899AABBCCDDEEFF"
#define OTHER "ffeeddccbbaa99887766554433221100ffeeddccbbaa99887766554433221100"
#define FOUR_TIMES(text) text text text text

static int load(const char *folder, const char *text, struct keyring *keyring, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    return keyring_load(scratch_write(folder, "master.key", text, &arena), keyring, err);
}

static void a_file_works_however_it_was_saved(void **state)
{
    struct keyring clean, messy;
    pd_error err;
    assert_ok(load(*state, LOWER "\n" OTHER "\n", &clean, &err), &err);
    assert_ok(load(*state, "\xef\xbb\xbf" UPPER " \r\n\r\n# old\r\n\t" OTHER, &messy, &err), &err);
    assert_int_equal(messy.count, 2);
    assert_memory_equal(messy.keys, clean.keys, 2 * sizeof clean.keys[0]);
    assert_string_not_equal(clean.keys[0].id, clean.keys[1].id);
}

static void a_bad_file_is_explained_and_never_quoted(void **state)
{
    static const struct {
        const char *text, *complaint;
    } cases[] = {
        {"", "has no key"},
        {"# only this\n\n", "has no key"},
        {LOWER "0", "line 1 is not a key"},
        {LOWER "\n\n00112233", "line 3 is not a key"},
        {"00112233445566778899aabbccddeeff00112233445566778899aabbccddeezz", "line 1 is not a key"},
        {FOUR_TIMES(FOUR_TIMES(LOWER "\n")) LOWER, "more than 16 keys"},
    };
    struct keyring keyring;
    pd_error err;
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        assert_int_equal(load(*state, cases[i].text, &keyring, &err), -1);
        assert_contains(err.message, cases[i].complaint);
        assert_null(strstr(err.message, "00112233"));
    }
    /* As NOT_FOUND, it would pass for a tenant without a key. */
    assert_int_equal(keyring_load("/nonexistent", &keyring, &err), -1);
    assert_int_equal(err.code, PD_FAILED_PRECONDITION);
    assert_contains(err.message, "master_key_file: cannot open /nonexistent");
}

static pd_code unwrap_code(const pd_master_key *master, const char *tenant_id,
                           const struct wrapped_key *wrapped, size_t length)
{
    pd_error err = {0};
    unwrap_key(master, tenant_id, wrapped->bytes, length, &(struct tenant_key){0}, &err);
    return err.code;
}

static void a_wrapped_key_opens_only_unchanged_and_for_its_tenant(void **state)
{
    struct keyring keyring;
    assert_int_equal(load(*state, LOWER "\n" OTHER, &keyring, NULL), 0);
    const pd_master_key *master = &keyring.keys[0];
    struct tenant_key key = {"thirty-one letters and a zero.."};
    struct wrapped_key wrapped = wrap_key(master, "ours", &key);
    assert_null(memmem(&wrapped, sizeof wrapped, "letters", 7));
    assert_int_equal(unwrap_code(master, "ours", &wrapped, sizeof wrapped), PD_OK);
    assert_int_equal(unwrap_code(master, "theirs", &wrapped, sizeof wrapped), PD_DATA_LOSS);
    assert_int_equal(unwrap_code(master + 1, "ours", &wrapped, sizeof wrapped), PD_DATA_LOSS);
    for (size_t i = 0; i < sizeof wrapped; i++) {
        struct wrapped_key changed = wrapped;
        changed.bytes[i] ^= 1;
        assert_int_equal(unwrap_code(master, "ours", &changed, sizeof changed), PD_DATA_LOSS);
        assert_int_equal(unwrap_code(master, "ours", &wrapped, i), PD_DATA_LOSS);
    }
    wrapped.bytes[0]++;
    assert_int_equal(unwrap_code(master, "ours", &wrapped, sizeof wrapped), PD_FAILED_PRECONDITION);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_in_scratch(a_file_works_however_it_was_saved),
        cmocka_unit_test_in_scratch(a_bad_file_is_explained_and_never_quoted),
        cmocka_unit_test_in_scratch(a_wrapped_key_opens_only_unchanged_and_for_its_tenant),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
