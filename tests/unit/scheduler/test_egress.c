/* What hosts are told, from real tables and through a real server. */
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/db/migrate.h"
#include "common/stream/unary.h"
#include "paddock/internal/v1/egress.rpc.h"
#include "services/scheduler/api/api.h"
#include "services/scheduler/auth/grants.h"
#include "services/scheduler/auth/seal.h"
#include "services/scheduler/fleet/addresses.h"
#include "services/scheduler/store/heartbeats.h"
#include "services/scheduler/store/hosts.h"
#include "services/scheduler/store/network.h"
#include "services/scheduler/store/sandboxes.h"
#include "tests/unit/db/postgres.h"
#include "tests/unit/rpc/peers.h"
#include "tests/unit/scheduler/samples.h"

#define LEASE_MS 600000

typedef Paddock__Internal__V1__SyncEgressRequest__Sandbox question;
typedef Paddock__Internal__V1__SyncEgressResponse__Sandbox answer;
typedef Paddock__Internal__V1__SyncEgressResponse sync_response;

extern const pd_db_schema scheduler_schema;

static const struct scheduler_settings settings = {
    .lease_ms = LEASE_MS,
    .tools_address = "203.0.113.3:1",
    .join.scheduler_address = "203.0.113.4:1",
};
static struct scheduler scheduler;
static peers *stage;
static pd_rpc_channel *gateway; /* of the host "one" */
static pd_token_key *public_key;

static void transact(pd_db_work *work, void *user)
{
    pd_error err;
    assert_ok(pd_db_transact(scheduler.db, work, user, &err), &err);
}

static void beat(const char *host_id, const char *report)
{
    pd_error err;
    assert_ok(heartbeats_record_one(scheduler.db, host_id,
                                    parse(&paddock__internal__v1__heartbeat__descriptor, report),
                                    pd_wall_us(), &err),
              &err);
}

static int setup(void **state)
{
    pd_error err;
    assert_int_equal(peers_setup(state), 0);
    stage = *state;
    scheduler = (struct scheduler){stage->loop, .settings = &settings, .server = stage->server,
                                   .db = postgres_pool(2, 60000, 60000)};
    assert_ok(pd_db_migrate(scheduler.db, &scheduler_schema, &err), &err);
    run_sql(scheduler.db, "TRUNCATE tenants, meters, hosts, rule_sets CASCADE");
    run_sql(scheduler.db, "INSERT INTO tenants VALUES ('t', 't', now()), ('u', 'u', now())");
    beat("one", "{'address':'203.0.113.1:1','egressAddress':'203.0.113.1:2'}");
    beat("two", "{'address':'203.0.113.2:1'}");

    pd_autofree char *key = pd_pki_new_key(NULL);
    pd_autofree char *public_half = pd_pki_public_key(key, NULL);
    public_key =
        pd_token_key_load_public(scratch_write(stage->folder, "public", public_half, &arena), NULL);
    scheduler.grants =
        grants_new(stage->loop, scratch_write(stage->folder, "private", key, &arena), NULL);
    scheduler.addresses = addresses_start(&scheduler);
    api_serve_egress_directory(&scheduler);
    peers_listen(stage);
    gateway = peers_connect(stage, "one.egress-gateway");
    return 0;
}

static int teardown(void **state)
{
    pd_rpc_channel_free(gateway);
    addresses_stop(scheduler.addresses);
    grants_free(scheduler.grants);
    pd_token_key_free(public_key);
    pd_db_free(scheduler.db);
    return peers_teardown(state) + samples_teardown(state);
}

static int save(pd_db_transaction *transaction, void *sandbox, pd_error *err)
{
    (void)err;
    sandboxes_save(transaction, sandbox);
    sandboxes_save_policy(transaction, sandbox);
    return 0;
}

static void give_policy(struct sandbox *sandbox, const char *json)
{
    network_policy *policy = parse(&paddock__v1__network_policy__descriptor, json);
    seal_policy(&scheduler.secret, sandbox, network_record(policy, NULL, 0, &arena, NULL), &arena);
    transact(save, sandbox);
}

static struct sandbox place(const char *tenant_id, const char *host_id, sandbox_state state,
                            const char *policy)
{
    struct sandbox sandbox = sandbox_in(state);
    sandbox.tenant_id = tenant_id;
    sandbox.host_id = host_id;
    give_policy(&sandbox, policy);
    return sandbox;
}

static question *about(const char *sandbox_id, uint32_t generation)
{
    question *made =
        pd_message_new(&arena, &paddock__internal__v1__sync_egress_request__sandbox__descriptor);
    made->sandbox_id = (char *)sandbox_id;
    made->generation = generation;
    return made;
}

static void keep_response(void *kept, const void *response, const pd_error *err)
{
    if (err)
        fail_msg("%s", err->message);
    *(void **)kept = pd_message_copy(&arena, response);
}

/* As a gateway does, it shows next time the digests that it has got. */
static const sync_response *ask(question **questions, size_t count)
{
    Paddock__Internal__V1__SyncEgressRequest request =
        PADDOCK__INTERNAL__V1__SYNC_EGRESS_REQUEST__INIT;
    request.sandboxes = questions;
    request.n_sandboxes = count;
    sync_response *response = NULL;
    pd_unary_start(pd_rpc_open(gateway, &pd_method_sync_egress, NULL), &request.base,
                   pd_method_sync_egress.response, 0, keep_response, &response);
    while (!response)
        peers_turn(stage);
    assert_true(response->n_sandboxes <= count);
    for (size_t i = 0; i < response->n_sandboxes; i++) {
        assert_string_equal(response->sandboxes[i]->sandbox_id, questions[i]->sandbox_id);
        questions[i]->digest = response->sandboxes[i]->digest;
    }
    return response;
}

static const answer *ask_one(question *only)
{
    return ask(&only, 1)->sandboxes[0];
}

static void a_host_hears_only_of_its_own_present_sandboxes(void **state)
{
    (void)state;
    const char *own = place("t", "one", SANDBOX_STARTING, "{'secrets':['A']}").id;
    question *others[] = {
        about(own, 0),
        about(own, 2),
        about(place("t", "two", SANDBOX_RUNNING, "{}").id, 1),
        about(place("t", "one", SANDBOX_PAUSED, "{}").id, 1),
        about("unknown", 1),
        about(pd_arena_format(&arena, "x,%s", own), 1),
    };
    for (size_t i = 0; i < PD_COUNT(others); i++) {
        others[i]->renew_grant = true;
        const answer *refusal = ask_one(others[i]);
        assert_true(refusal->superseded && !refusal->policy && !*refusal->grant &&
                    !*refusal->tenant_id);
    }

    const answer *found = ask_one(about(own, 1));
    pd_egress_grant grant;
    pd_error err;
    assert_ok(
        pd_egress_grant_verify(public_key, found->grant, pd_wall_ms(), 0, &grant, &arena, &err),
        &err);
    assert_string_equal(grant.sandbox.host_id, "one");
    assert_string_equal(grant.sandbox.tenant_id, "t");
    assert_string_equal(grant.sandbox.sandbox_id, own);
    assert_string_equal(grant.secret_names[0], "A");
    assert_int_equal(grant.sandbox.expire_ms, found->grant_expire_unix_ms);
}

static int set_rule_set(pd_db_transaction *transaction, void *json, pd_error *err)
{
    return rule_sets_save(transaction, parse(&paddock__v1__rule_set__descriptor, json), err);
}

static int set_ceiling(pd_db_transaction *transaction, void *tenant_id, pd_error *err)
{
    (void)err;
    Paddock__V1__Ceiling *ceiling =
        parse(&paddock__v1__ceiling__descriptor, "{'policy':{'include':['top']}}");
    ceiling->kind = tenant_id ? CEILING_TENANT : CEILING_INSTALLATION;
    ceilings_save(transaction, tenant_id, ceiling);
    return 0;
}

static int set_grant(pd_db_transaction *transaction, void *tenant_id, pd_error *err)
{
    (void)err;
    network_save_grant(
        transaction, tenant_id,
        parse(&paddock__v1__network_grant__descriptor, "{'limits':{'connections':7}}"));
    return 0;
}

static void a_policy_is_sent_again_after_each_kind_of_change(void **state)
{
    (void)state;
    transact(set_rule_set, "{'name':'top'}");
    struct sandbox sandbox = place("t", "one", SANDBOX_RUNNING, "{}");
    question *asked = about(sandbox.id, 1);
    assert_non_null(ask_one(asked)->policy);
    transact(set_grant, "u");
    transact(set_ceiling, "u");
    const answer *same = ask_one(asked);
    assert_true(!same->superseded && !same->policy && !*same->grant);

    give_policy(&sandbox, "{'include':['top'],'rules':[{}]}");
    assert_int_equal(ask_one(asked)->policy->policy->n_rules, 1);
    transact(set_rule_set, "{'name':'top','rules':[{}]}");
    assert_int_equal(ask_one(asked)->policy->policy->n_rules, 2);
    transact(set_grant, "t");
    assert_int_equal(ask_one(asked)->policy->grant->limits->connections, 7);
    transact(set_ceiling, "t");
    assert_int_equal(ask_one(asked)->policy->ceilings[0]->policy->n_rules, 1);
    transact(set_ceiling, NULL);
    assert_int_equal(ask_one(asked)->policy->n_ceilings, 2);

    asked->renew_grant = true;
    const answer *renewal = ask_one(asked);
    assert_true(!renewal->policy && *renewal->grant);
}

static void a_thousand_come_in_parts_and_then_in_one_small_answer(void **state)
{
    (void)state;
    enum { COUNT = 1000 };
    question *questions[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        questions[i] = about(place("t", "one", SANDBOX_RUNNING, "{}").id, 1);
    for (size_t done = 0; done < COUNT;) {
        size_t answered = ask(questions + done, COUNT - done)->n_sandboxes;
        assert_in_range(answered, 1, COUNT - 1);
        done += answered;
    }
    const sync_response *all = ask(questions, COUNT);
    assert_int_equal(all->n_sandboxes, COUNT);
    assert_in_range(protobuf_c_message_get_packed_size(&all->base), 0, 64 * COUNT);
}

static void large_policies_end_an_answer_early(void **state)
{
    (void)state;
    const char *policy =
        pd_arena_format(&arena, "{'rules':[{'name':'%s'}]}", repeated(MAX_BATCH_BYTES));
    question *questions[] = {about(place("t", "one", SANDBOX_RUNNING, policy).id, 1),
                             about(place("t", "one", SANDBOX_RUNNING, policy).id, 1)};
    assert_int_equal(ask(questions, 2)->n_sandboxes, 1);
    const sync_response *again = ask(questions, 2);
    assert_int_equal(again->n_sandboxes, 2);
    assert_non_null(again->sandboxes[1]->policy);
}

static void a_damaged_policy_closes_only_its_own_sandbox(void **state)
{
    (void)state;
    static const char open[] = "{'defaultAction':'ACTION_ALLOW'}";
    question *questions[2] = {about(place("t", "one", SANDBOX_RUNNING, open).id, 1)};
    run_sql(scheduler.db, "UPDATE sandboxes SET policy = policy || 'x'");
    questions[1] = about(place("t", "one", SANDBOX_RUNNING, open).id, 1);
    const sync_response *response = ask(questions, 2);
    assert_int_equal(response->sandboxes[0]->policy->policy->default_action,
                     PADDOCK__V1__ACTION__ACTION_DENY);
    assert_int_equal(response->sandboxes[1]->policy->policy->default_action,
                     PADDOCK__V1__ACTION__ACTION_ALLOW);
}

static void the_lease_follows_heartbeats_and_the_fleet_is_named(void **state)
{
    (void)state;
    const sync_response *response = ask(NULL, 0);
    assert_in_range(response->lease_milliseconds, 1, LEASE_MS - 1);
    assert_int_equal(response->n_fleet_addresses, 4);
    for (size_t i = 0; i < 4; i++)
        assert_string_equal(response->fleet_addresses[i],
                            pd_arena_format(&arena, "203.0.113.%zu", i + 1));
    run_sql(
        scheduler.db,
        "UPDATE hosts SET heartbeat_time = heartbeat_time - interval '9 minutes' WHERE id = 'one'");
    assert_int_equal(ask(NULL, 0)->lease_milliseconds, 0);
}

static void a_sandbox_that_starts_has_a_short_lease(void **state)
{
    (void)state;
    struct sandbox starting = place("t", "one", SANDBOX_STARTING, "{}");
    struct sandbox running = place("t", "one", SANDBOX_RUNNING, "{}");
    const sync_response *response = ask((question *[]){about(starting.id, starting.generation),
                                                       about(running.id, running.generation)},
                                        2);
    assert_int_equal(response->sandboxes[0]->max_lease_milliseconds, 8000);
    assert_int_equal(response->sandboxes[1]->max_lease_milliseconds, 0);
}

static void assert_concerned(struct concern concern, const char *expected)
{
    struct host_list hosts;
    pd_error err;
    assert_ok(hosts_concerned(scheduler.db, &concern, &hosts, &arena, &err), &err);
    pd_autobuffer pd_buffer ids = {0};
    for (size_t i = 0; i < hosts.count; i++)
        pd_buffer_printf(&ids, "%s%s", i ? " " : "", hosts.items[i].id);
    assert_string_equal(pd_buffer_text(&ids), expected);
}

static void a_change_concerns_the_hosts_of_the_sandboxes_below_it(void **state)
{
    (void)state;
    const char *starting = place("t", "one", SANDBOX_STARTING, "{'include':['own']}").id;
    const char *paused = place("t", "two", SANDBOX_PAUSED, "{'include':['own']}").id;
    place("u", "two", SANDBOX_RUNNING, "{}");
    assert_concerned((struct concern){"t", starting}, "one");
    assert_concerned((struct concern){"t", paused}, "");
    assert_concerned((struct concern){"t"}, "one");
    assert_concerned((struct concern){0}, "one two");
    assert_concerned((struct concern){.rule_set = "own"}, "one");
    assert_concerned((struct concern){.rule_set = "top"}, "");
    transact(set_ceiling, "u");
    assert_concerned((struct concern){.rule_set = "top"}, "two");
    transact(set_ceiling, NULL);
    assert_concerned((struct concern){.rule_set = "top"}, "one two");
}

static void a_gateways_address_outlasts_a_restart_of_its_worker(void **state)
{
    (void)state;
    beat("one", "{'address':'203.0.113.1:1'}");
    struct host_list hosts;
    assert_int_equal(hosts_list(scheduler.db, NULL, &hosts, &arena, NULL), 0);
    assert_string_equal(hosts.items[0].report->egress_address, "203.0.113.1:2");
}

#define scheduler_test(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        scheduler_test(a_host_hears_only_of_its_own_present_sandboxes),
        scheduler_test(a_policy_is_sent_again_after_each_kind_of_change),
        scheduler_test(a_thousand_come_in_parts_and_then_in_one_small_answer),
        scheduler_test(large_policies_end_an_answer_early),
        scheduler_test(a_damaged_policy_closes_only_its_own_sandbox),
        scheduler_test(a_sandbox_that_starts_has_a_short_lease),
        scheduler_test(the_lease_follows_heartbeats_and_the_fleet_is_named),
        scheduler_test(a_change_concerns_the_hosts_of_the_sandboxes_below_it),
        scheduler_test(a_gateways_address_outlasts_a_restart_of_its_worker),
    };
    return cmocka_run_group_tests(tests, postgres_setup, postgres_teardown);
}
