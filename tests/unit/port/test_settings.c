#include "common/port/settings.h"
#include "common/port/ssh.h"
#include "tests/unit/unit.h"

static void lists_hold_real_ports_and_not_too_many(void **state)
{
    (void)state;
    uint32_t ports[PD_MAX_LISTED_PORTS + 1];
    for (size_t i = 0; i < PD_COUNT(ports); i++)
        ports[i] = UINT16_MAX - (uint32_t)i;
    Paddock__V1__PortSettings settings = PADDOCK__V1__PORT_SETTINGS__INIT;
    settings.public_ports = ports;
    settings.n_public_ports = PD_MAX_LISTED_PORTS;
    pd_error err;
    assert_ok(pd_port_settings_check(&settings, &err), &err);
    assert_true(pd_port_is_public(&settings, UINT16_MAX));
    assert_false(pd_port_is_public(&settings, 80) || pd_port_is_public(NULL, 80));
    ports[3] = UINT16_MAX + 1;
    assert_int_equal(pd_port_settings_check(&settings, &err), -1);
    assert_contains(err.message, "public_ports: 65536 is no port");
    settings.n_public_ports++;
    assert_int_equal(pd_port_settings_check(&settings, &err), -1);
    assert_contains(err.message, "the limit is 64");
}

static void the_interpreters_port_is_public_only_by_its_number(void **state)
{
    (void)state;
    Paddock__V1__PortSettings settings = PADDOCK__V1__PORT_SETTINGS__INIT;
    settings.all_public = true;
    assert_true(pd_port_is_public(&settings, 50000));
    assert_false(pd_port_is_public(&settings, 49999));
    settings.public_ports = (uint32_t[]){49999};
    settings.n_public_ports = 1;
    assert_true(pd_port_is_public(&settings, 49999));
}

static void a_host_header_is_a_host_and_nothing_more(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    Paddock__V1__PortSettings settings = PADDOCK__V1__PORT_SETTINGS__INIT;
    assert_null(pd_port_host_header(&settings, 80, &arena));
    settings.host_header = "p${PORT}.test:${PORT}";
    assert_int_equal(pd_port_settings_check(&settings, NULL), 0);
    assert_string_equal(pd_port_host_header(&settings, 80, &arena), "p80.test:80");
    char *const wrong[] = {"a\r\nX: y", "a b", "a/b", "${port}", "u@a"};
    for (size_t i = 0; i < PD_COUNT(wrong); i++) {
        settings.host_header = wrong[i];
        assert_int_equal(pd_port_settings_check(&settings, NULL), -1);
    }
}

static void only_a_key_or_a_name_gets_into_openssh(void **state)
{
    (void)state;
    assert_int_equal(pd_ssh_key_length("ssh-ed25519 AAAAb+/= me\r\n"), 20);
    assert_int_equal(pd_ssh_key_length("sk-ssh-ed25519@openssh.com AAAA"), 31);
    const char *const keys[] = {"", "ssh-rsa", "ssh-rsa AAAA%h", "ssh-rsa\nAAAA",
                                "cert-authority ssh-rsa AAAA"};
    for (size_t i = 0; i < PD_COUNT(keys); i++)
        assert_int_equal(pd_ssh_key_length(keys[i]), 0);

    assert_int_equal(pd_ssh_check_user("Build_2.x-y", NULL), 0);
    const char *const users[] = {"", "-oX", "a'b", "a b", "*", "a\nHost *", "$(id)", "%h"};
    for (size_t i = 0; i < PD_COUNT(users); i++)
        assert_int_equal(pd_ssh_check_user(users[i], NULL), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lists_hold_real_ports_and_not_too_many),
        cmocka_unit_test(the_interpreters_port_is_public_only_by_its_number),
        cmocka_unit_test(a_host_header_is_a_host_and_nothing_more),
        cmocka_unit_test(only_a_key_or_a_name_gets_into_openssh),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
