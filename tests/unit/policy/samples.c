#include "tests/unit/policy/samples.h"

#include "common/json/json.h"
#include "common/policy/match.h"
#include "tests/unit/unit.h"

pd_policy *compiled(const char *json)
{
    pd_autoarena pd_arena arena = {0};
    pd_error err;
    pd_policy *policy = pd_policy_compile(SAMPLE(effective_policy, json, &arena),
                                          (char *[]){"198.51.100.0/28"}, 1, &err);
    if (!policy)
        fail_msg("%s", err.message);
    return policy;
}

uint32_t address_of(const char *text)
{
    pd_cidr cidr = {0};
    pd_error err;
    assert_ok(pd_cidr_parse(text, &cidr, &err), &err);
    return cidr.address;
}
