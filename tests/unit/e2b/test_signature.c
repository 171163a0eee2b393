#include <sodium.h>

#include "services/api-gateway/e2b/envd/signature.h"
#include "tests/unit/e2b/forms.h"
#include "tests/unit/unit.h"

/* What E2B's SDK makes for an upload with no path, user or expiry, and the token "tok". */
#define SIGNATURE "signature=v1_XfYYOx0ojDc6kqfLnaJuiYLWXCK2SaWCthv8%2Bgv5kbo"

/* The text that must have been signed, or NULL if the query is refused. */
static const char *signed_text(const char *text, const char *operation, pd_arena *arena,
                               ProtobufCBinaryData *digest)
{
    pd_url_query query = query_of(text, arena);
    Paddock__Internal__V1__FindSignerRequest request =
        PADDOCK__INTERNAL__V1__FIND_SIGNER_REQUEST__INIT;
    if (e2b_signature_read(&query, operation, arena, &request, NULL) < 0)
        return NULL;
    *digest = request.digest;
    return pd_arena_format(arena, "%stok%s",
                           pd_arena_copy(arena, request.prefix.data, request.prefix.len),
                           pd_arena_copy(arena, request.suffix.data, request.suffix.len));
}

static void a_real_signature_matches(void **state)
{
    (void)state;
    static const char *const queries[] = {
        SIGNATURE,
        "signature=v1_XfYYOx0ojDc6kqfLnaJuiYLWXCK2SaWCthv8+gv5kbo",
    };
    pd_autoarena pd_arena arena = {0};
    for (size_t i = 0; i < PD_COUNT(queries); i++) {
        ProtobufCBinaryData digest = {0};
        const char *text = signed_text(queries[i], "write", &arena, &digest);
        assert_non_null(text);
        uint8_t expected[crypto_hash_sha256_BYTES];
        crypto_hash_sha256(expected, (const uint8_t *)text, strlen(text));
        assert_memory_equal(digest.data, expected, sizeof expected);
    }
}

static void path_user_and_expiry_are_signed(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    ProtobufCBinaryData digest;
    assert_string_equal(signed_text(SIGNATURE "&path=%2Fa+b&username=root&signature_expiration=99",
                                    "read", &arena, &digest),
                        "/a b:read:root:tok:99");
}

static void malformed_signatures_are_refused(void **state)
{
    (void)state;
    static const char *const queries[] = {
        "signature=",
        "signature=v1_AAAA",
        "signature=v2_XfYYOx0ojDc6kqfLnaJuiYLWXCK2SaWCthv8%2Bgv5kbo",
        SIGNATURE "&signature_expiration=",
        SIGNATURE "&signature_expiration=9%80",
        SIGNATURE "&username=root:read:",
    };
    pd_autoarena pd_arena arena = {0};
    ProtobufCBinaryData digest;
    for (size_t i = 0; i < PD_COUNT(queries); i++)
        assert_null(signed_text(queries[i], "write", &arena, &digest));
}

static void a_signature_lasts_through_its_second(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    pd_url_query timed = query_of("signature_expiration=100", &arena);
    pd_url_query lasting = query_of("", &arena);
    assert_false(e2b_signature_expired(&timed, 100));
    assert_true(e2b_signature_expired(&timed, 101));
    assert_false(e2b_signature_expired(&lasting, INT64_MAX));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_real_signature_matches),
        cmocka_unit_test(path_user_and_expiry_are_signed),
        cmocka_unit_test(malformed_signatures_are_refused),
        cmocka_unit_test(a_signature_lasts_through_its_second),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
