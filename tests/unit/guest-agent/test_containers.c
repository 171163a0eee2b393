#include "services/guest-agent/egress/containers.h"
#include "tests/unit/scratch.h"

static void test_a_configuration_gains_trust_and_loses_nothing(void **state)
{
    (void)state;
    const char *config = "{\"process\": {\"env\": [\"SSL_CERT_FILE=/own\", \"N=\\\"1234567890123456"
                         "78901\\\\\"], \"rlimits\": [{\"hard\": 18446744073709551615, \"soft\": "
                         "-1}]}, \"mounts\": [{\"destination\": \"/dev\"}]}";
    pd_autobuffer pd_buffer out = {0};
    pd_error err;
    assert_ok(container_add_trust(config, false, &out, &err), &err);
    const char *text = pd_buffer_text(&out);
    assert_contains(text,
                    "[\"SSL_CERT_FILE=/own\",\"N=\\\"123456789012345678901\\\\\",\"REQUESTS_");
    assert_contains(text, "\"NODE_EXTRA_CA_CERTS=/dev/paddock/ca.crt\"");
    assert_contains(text, "=-Djavax.net.ssl.trustStore=/dev/paddock/truststore.p12\"");
    assert_contains(text, "{\"hard\":18446744073709551615,\"soft\":-1}");
    assert_contains(text, "[{\"destination\":\"/dev\"},{\"destination\":\"/dev/paddock/ca.crt\","
                          "\"type\":\"bind\",\"source\":\"/etc/paddock/ca.crt\"");
    assert_null(strstr(text, "SSL_CERT_FILE=/dev"));
}

static void test_a_process_gains_only_variables(void **state)
{
    (void)state;
    pd_autobuffer pd_buffer out = {0};
    pd_error err;
    assert_ok(container_add_trust("{\"env\": null}", true, &out, &err), &err);
    assert_contains(pd_buffer_text(&out), "{\"env\":[\"SSL_CERT_FILE=/dev/paddock/ca-bundle.crt\"");
    assert_null(strstr(pd_buffer_text(&out), "mounts"));
    static const char *const malformed[] = {"", "[]", "{\"a\": \"\\", "{\"a\": 1"};
    for (size_t i = 0; i < PD_COUNT(malformed); i++)
        assert_int_equal(container_add_trust(malformed[i], false, &out, &err), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_configuration_gains_trust_and_loses_nothing),
        cmocka_unit_test(test_a_process_gains_only_variables),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
