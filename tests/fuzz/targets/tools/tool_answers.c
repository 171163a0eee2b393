/* A remote tool server's answers, as answers.h lays them out: to the handshake, to a list, and to a
 * call. A sandbox gets only a result's own members. */
#include "common/web/reach.h"
#include "services/tool-gateway/links/errand.h"
#include "services/tool-gateway/registry/settings.h"
#include "tests/fuzz/support/answers.h"
#include "tests/fuzz/support/messages.h"

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker gives this name */
__typeof__(pd_reach_of_tenant) __wrap_pd_reach_of_tenant;

pd_policy *__wrap_pd_reach_of_tenant(const pd_web *web, pd_rpc_channel *scheduler,
                                     const char *tenant_id, pd_error *err)
{
    (void)web;
    (void)scheduler;
    (void)tenant_id;
    const Paddock__V1__EffectivePolicy nothing = PADDOCK__V1__EFFECTIVE_POLICY__INIT;
    return pd_policy_compile(&nothing, NULL, 0, err);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static Paddock__V1__ToolServer *server_settings(pd_arena *arena)
{
    static const char text[] = "{\"name\":\"server\",\"remote\":{\"url\":\"https://tools.test\"}}";
    const fuzz_bytes bytes = {(const uint8_t *)text, sizeof text - 1};
    return settings_normalize(fuzz_message(&paddock__v1__tool_server__descriptor, bytes, arena),
                              arena, NULL);
}

static void ignore(void *user, json_t *params)
{
    (void)user;
    (void)params;
}

static bool call(struct errand *errand, const struct listed_tool *listed)
{
    Paddock__V1__Tool tool = PADDOCK__V1__TOOL__INIT;
    tool.name = listed->name;
    tool.definition = listed->definition;
    pd_auto(json_t) json_t *arguments = json_pack("{ss}", "a", "b");
    pd_error err = {0};
    pd_auto(json_t) json_t *result = errand_call(errand, &tool, arguments, &err);
    if (!result)
        return fuzz_refused(&err);
    require(errand->call_sent && errand->call_ended);
    require(json_is_array(json_object_get(result, "content")));
    require(json_is_boolean(json_object_get(result, "isError")));
    require(json_object_size(result) == 2U + !!json_object_get(result, "structuredContent"));
    return true;
}

static bool fuzz_one(fuzz_bytes input, pd_arena *arena)
{
    fuzz_answer_with(input);
    pd_auto(shelf) shelf *links = links_new();
    struct gateway gateway = {.links = links};
    scoped_errand struct errand errand = {&gateway,
                                          {.tenant_id = "tenant", .arena = arena},
                                          {"1", server_settings(arena)},
                                          "box",
                                          "",
                                          .progress = ignore};
    scoped_listing struct listing listing = {errand.server.settings};
    pd_error err = {0};
    if (errand_begin(&errand, &err) < 0 || errand_list(&errand, &listing, &err) < 0)
        return fuzz_refused(&err);
    pd_autofree struct listed_tool **tools = (struct listed_tool **)pd_map_values(&listing.tools);
    return *tools && call(&errand, *tools);
}

FUZZ_PART("tool_answers", fuzz_one)
