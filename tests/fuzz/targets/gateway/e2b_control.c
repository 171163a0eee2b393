/* The bodies and queries of E2B's control plane. The first line names a form, and the rest is JSON
 * or a query. What is taken must be a native request that the service behind would decode. */
#include "services/api-gateway/e2b/control/build_forms.h"
#include "services/api-gateway/e2b/control/build_recipe.h"
#include "services/api-gateway/e2b/control/log_forms.h"
#include "services/api-gateway/e2b/control/metric_forms.h"
#include "services/api-gateway/e2b/control/network_forms.h"
#include "services/api-gateway/e2b/control/sandbox_forms.h"
#include "services/api-gateway/e2b/control/secret_forms.h"
#include "services/api-gateway/e2b/control/snapshot_forms.h"
#include "services/api-gateway/e2b/control/template_forms.h"
#include "services/api-gateway/e2b/control/volume_forms.h"
#include "services/api-gateway/e2b/envd/signature.h"
#include "tests/fuzz/support/messages.h"

enum { SECONDS = 300 };

/* In a function that has `form`, `arena` and `request`: if it is that form, reads it and returns.
 */
#define TRY(name, type, call)                                                                      \
    if (strcmp(form, name) == 0) {                                                                 \
        *request = pd_message_new(arena, &paddock__##type##__descriptor);                          \
        return call;                                                                               \
    }

static int read_network(json_t *body, pd_arena *arena, void **request, pd_error *err)
{
    if (!(*request = e2b_read_network(body, false, arena, err)))
        return -1;
    pd_auto(json_t) json_t *info = json_object();
    e2b_describe_network(*request, info);
    require(json_object_get(info, "allowInternetAccess"));
    return 0;
}

/* Both return 1 for an unknown form. */
static int read_body(const char *form, json_t *body, pd_arena *arena, void **request, pd_error *err)
{
    TRY("create", v1__create_sandbox_request, e2b_read_create(body, SECONDS, arena, *request, err))
    TRY("resume", v1__resume_sandbox_request, e2b_read_resume(body, SECONDS, arena, *request, err))
    TRY("pause", v1__pause_sandbox_request, e2b_read_pause(body, arena, *request, err))
    TRY("fork", v1__fork_sandbox_request, e2b_read_fork(body, SECONDS, arena, *request, err))
    TRY("refresh", v1__connect_sandbox_request, e2b_read_refresh(body, arena, *request, err))
    TRY("timeout", v1__set_sandbox_timeout_request, e2b_read_timeout(body, arena, *request, err))
    TRY("secret", v1__create_secret_request, e2b_read_new_secret(body, arena, *request, err))
    TRY("rotate", v1__update_secret_request, e2b_read_secret_update(body, arena, *request, err))
    TRY("snapshot", v1__create_snapshot_request, e2b_read_snapshot(body, arena, *request, err))
    TRY("draft", v1__create_build_request, e2b_read_draft(body, arena, *request, err))
    TRY("tag", v1__tag_template_request, e2b_read_tagging(body, arena, *request, err))
    TRY("untag", v1__untag_template_request, e2b_read_untagging(body, arena, *request, err))
    if (strcmp(form, "recipe") == 0)
        return (*request = e2b_read_recipe(body, arena, err)) ? 0 : -1;
    if (strcmp(form, "file") == 0)
        return (*request = e2b_read_file_change(body, arena, err)) ? 0 : -1;
    return strcmp(form, "network") == 0 ? read_network(body, arena, request, err) : 1;
}

static int read_query(const char *form, const pd_url_query *query, pd_arena *arena, void **request,
                      pd_error *err)
{
    TRY("?sandboxes", v1__list_sandboxes_request,
        e2b_read_list(query, "running", arena, *request, err))
    TRY("?secrets", v1__list_secrets_request, e2b_read_secret_list(query, *request, err))
    TRY("?snapshots", v1__list_snapshots_request,
        e2b_read_snapshot_list(query, arena, *request, &(char *){0}, err))
    TRY("?templates", v1__list_templates_request, e2b_read_template_list(query, *request, err))
    TRY("?builds", v1__list_builds_request, e2b_read_build_list(query, arena, *request, err))
    TRY("?metrics", v1__list_sandbox_metrics_request,
        e2b_read_metrics_query(query, arena, *request, err))
    TRY("?latest", v1__batch_get_sandbox_metrics_request,
        e2b_read_latest_query(query, arena, *request, err))
    TRY("?signature", internal__v1__find_signer_request,
        e2b_signature_read(query, "read", arena, *request, err))
    if (strcmp(form, "?window") == 0)
        return e2b_read_log_window(query, &(struct e2b_log_window){0}, err);
    if (strcmp(form, "?file") == 0)
        return e2b_read_new_file(query, arena, &(struct e2b_new_file){0}, err);
    if (!pd_text_after(form, "?logs"))
        return 1;
    struct e2b_log_query *asked = pd_arena_new(arena, struct e2b_log_query);
    *request = &asked->request;
    return e2b_read_log_query(query, strchr(form, '2'), arena, asked, err);
}

static bool fuzz_one(fuzz_bytes input, pd_arena *arena)
{
    const char *form = fuzz_line(&input, arena);
    pd_auto(json_t) json_t *body = *form == '?' ? NULL : fuzz_json(input);
    pd_url_query query;
    void *request = NULL;
    pd_error err = {0};
    int result = 1;
    if (json_is_object(body))
        result = read_body(form, body, arena, &request, &err);
    else if (*form == '?' && pd_url_parse_query(fuzz_text(input, arena), arena, &query, NULL) == 0)
        result = read_query(form, &query, arena, &request, &err);
    if (result < 0)
        return fuzz_refused(&err);
    /* A query need not be UTF-8. The service then refuses it, and names the field. */
    bool is_text = body || (pd_utf8_valid(input.data, input.length) && !fuzz_holds(input, "%"));
    if (result == 0 && request && is_text)
        fuzz_require_sendable(request);
    return result == 0;
}

FUZZ_PART("e2b_control", fuzz_one)
