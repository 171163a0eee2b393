#include "cli/client/client.h"
#include "cli/client/format.h"
#include "cli/commands.h"
#include "paddock/v1/approvals.methods.h"

static const cli_option set_options[] = {
    {"--rotate-secret", NULL, CLI_FLAG, 0, "Give a webhook that exists a new secret"},
    {0},
};

static int set_webhook(cli_call *call, pd_error *err)
{
    Paddock__V1__SetApprovalWebhookRequest request =
        PADDOCK__V1__SET_APPROVAL_WEBHOOK_REQUEST__INIT;
    request.name = call->operands[0];
    request.url = call->operands[1];
    request.rotate_secret = *(const bool *)call->settings;
    Paddock__V1__SetApprovalWebhookResponse *response = NULL;
    if (client_command(call, NULL, &pd_method_set_approval_webhook, &request.base, &response, err) <
        0)
        return -1;
    if (!call->json && *response->signing_secret)
        cli_line(stdout, "%s", response->signing_secret);
    cli_progress("%s To see how its test message fares: paddock approval list-webhooks",
                 *response->signing_secret
                     ? "That secret signs its messages, and is shown only now."
                     : "It keeps its secret.");
    return 0;
}

static int list_webhooks(cli_call *call, pd_error *err)
{
    Paddock__V1__ListApprovalWebhooksRequest request =
        PADDOCK__V1__LIST_APPROVAL_WEBHOOKS_REQUEST__INIT;
    Paddock__V1__ListApprovalWebhooksResponse *list = NULL;
    if (client_command(call, NULL, &pd_method_list_approval_webhooks, &request.base, &list, err) <
        0)
        return -1;
    if (call->json)
        return 0;
    cli_autotable cli_table table = {.columns = 4};
    CLI_ROW(&table, "NAME", "URL", "LAST TRY", "RESULT");
    for (size_t i = 0; i < list->n_webhooks; i++) {
        const Paddock__V1__ApprovalWebhook *each = list->webhooks[i];
        CLI_ROW(&table, each->name, each->url, format_time(call->arena, each->attempt_time),
                each->attempt_time && !*each->failure ? "delivered" : each->failure);
    }
    cli_table_print(&table, stdout);
    return 0;
}

static int delete_one(const cli_call *call, client *api, const char *name, pd_error *err)
{
    Paddock__V1__DeleteApprovalWebhookRequest request =
        PADDOCK__V1__DELETE_APPROVAL_WEBHOOK_REQUEST__INIT;
    request.name = (char *)name;
    return client_call(api, &pd_method_delete_approval_webhook, &request.base, call->arena, NULL,
                       err);
}

static int delete_webhooks(cli_call *call, pd_error *err)
{
    return client_delete_each(call, delete_one, err);
}

const cli_command approval_set_webhook_command = {
    .name = "approval set-webhook",
    .summary = "Have a URL told of each approval, in signed messages",
    .details = "It prints the secret of a new webhook, which is not shown again.",
    .operands = "NAME URL",
    .example = "paddock approval set-webhook chat https://hooks.example.com/paddock",
    .min_operands = 2,
    .max_operands = 2,
    .groups = {{set_options}},
    .settings_size = sizeof(bool),
    .run = set_webhook,
};

const cli_command approval_list_webhooks_command = {
    .name = "approval list-webhooks",
    .summary = "List your webhooks, and how their last deliveries went",
    .example = "paddock approval list-webhooks",
    .run = list_webhooks,
};

const cli_command approval_delete_webhook_command = {
    .name = "approval delete-webhook",
    .summary = "Delete webhooks, with the messages that they have yet to get",
    .operands = "NAME...",
    .example = "paddock approval delete-webhook chat",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .run = delete_webhooks,
};
