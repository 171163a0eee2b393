/* The settings for the traffic that comes in. */
#include "services/api-gateway/e2b/control/port_forms.h"
#include "tests/unit/e2b/forms.h"
#include "tests/unit/unit.h"

static const Paddock__V1__PortSettings *ports(const char *text, pd_arena *arena, pd_error *err)
{
    pd_auto(json_t) json_t *network = quoted_json(text);
    return e2b_read_ports(network, arena, err);
}

static void ports_are_public_until_they_are_closed(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{}", "{'allPublic':true}"},
        {"{'allowPublicTraffic':null,'exposeLocalhostPorts':true}", "{'allPublic':true}"},
        {"{'allowPublicTraffic':true,'httpsPorts':[],'maskRequestHost':''}", "{'allPublic':true}"},
        {"{'allowPublicTraffic':false}", "{}"},
    };
    pd_autoarena pd_arena arena = {0};
    assert_message(&e2b_read_ports(NULL, &arena, NULL)->base, "{'allPublic':true}");
    for (size_t i = 0; i < PD_COUNT(cases); i++)
        assert_message(&ports(cases[i][0], &arena, NULL)->base, cases[i][1]);
}

static void the_settings_are_taken_out_and_info_gives_them_back(void **state)
{
    (void)state;
    static const char text[] = "{'allowPublicTraffic':false,'maskRequestHost':'a.test:${PORT}',"
                               "'httpsPorts':[443,8443],'denyOut':[]}";
    pd_autoarena pd_arena arena = {0};
    pd_auto(json_t) json_t *info = json_pack("{so}", "network", quoted_json(text));
    json_t *network = json_object_get(info, "network");
    const Paddock__V1__PortSettings *settings = e2b_read_ports(network, &arena, NULL);
    assert_message(&settings->base, "{'hostHeader':'a.test:${PORT}','tlsPorts':[443,8443]}");
    assert_json(network, "{'denyOut':[]}");
    e2b_describe_ports(settings, info);
    assert_json(network, text);

    json_object_clear(info);
    e2b_describe_ports(NULL, info);
    assert_json(info, "{'network':{'allowPublicTraffic':false}}");
}

static void a_refusal_names_the_setting(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{'allowPublicTraffic':'no'}", "allowPublicTraffic: "},
        {"{'maskRequestHost':'a.test\\r\\nX: y'}", "maskRequestHost: "},
        {"{'httpsPorts':[0]}", "httpsPorts: "},
        {"{'httpsPorts':[65536]}", "httpsPorts: "},
        {"{'httpsPorts':[49983]}", "httpsPorts: 49983 is envd's port"},
        {"{'exposeLocalhostPorts':false}", "exposeLocalhostPorts: Paddock does not support"},
    };
    pd_autoarena pd_arena arena = {0};
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_error err;
        assert_null(ports(cases[i][0], &arena, &err));
        assert_contains(err.message, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ports_are_public_until_they_are_closed),
        cmocka_unit_test(the_settings_are_taken_out_and_info_gives_them_back),
        cmocka_unit_test(a_refusal_names_the_setting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
