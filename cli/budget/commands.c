/* The commands `budget show` and `budget update`. */
#include "cli/commands.h"

#include "cli/budget/limits.h"
#include "cli/client/client.h"
#include "cli/client/format.h"
#include "paddock/v1/budgets.methods.h"

static void print_budget(const Paddock__V1__Budget *budget, const Paddock__V1__Spending *spent,
                         pd_arena *arena)
{
    const struct {
        const char *name;
        const Google__Protobuf__UInt64Value *limit;
        uint64_t spent;
        const char *(*format)(pd_arena *arena, uint64_t amount);
    } rows[] = {
        {"requests", budget->requests, spent->requests, format_count},
        {"sent", budget->sent_bytes, spent->sent_bytes, format_bytes},
        {"received", budget->received_bytes, spent->received_bytes, format_bytes},
        {"secret-uses", budget->secret_uses, spent->secret_uses, format_count},
    };
    cli_autotable cli_table table = {.columns = 3};
    CLI_ROW(&table, "BUDGET", "SPENT", "LIMIT");
    for (size_t i = 0; i < PD_COUNT(rows); i++)
        CLI_ROW(&table, rows[i].name, rows[i].limit ? rows[i].format(arena, rows[i].spent) : "",
                rows[i].limit ? rows[i].format(arena, rows[i].limit->value) : "none");
    int64_t whole_ms = pd_duration_ms(spent->compute_time) / 1000 * 1000;
    CLI_ROW(&table, "compute", budget->compute_time ? format_duration(arena, whole_ms) : "",
            budget->compute_time ? format_duration(arena, pd_duration_ms(budget->compute_time))
                                 : "none");
    cli_table_print(&table, stdout);
}

static int show_budget(cli_call *call, pd_error *err)
{
    static const Paddock__V1__Budget none = PADDOCK__V1__BUDGET__INIT;
    Paddock__V1__GetBudgetRequest request = PADDOCK__V1__GET_BUDGET_REQUEST__INIT;
    request.sandbox_id = call->operands[0];
    Paddock__V1__GetBudgetResponse *response = NULL;
    if (client_command(call, NULL, &pd_method_get_budget, &request.base, &response, err) < 0)
        return -1;
    if (!response->spent)
        return pd_fail(err, PD_INTERNAL, "the API's answer describes no budget");
    if (call->json)
        return 0;
    print_budget(response->budget ? response->budget : &none, response->spent, call->arena);
    cli_progress("For %s and all its forks together.", response->root_sandbox_id);
    return 0;
}

static int set_budget(cli_call *call, pd_error *err)
{
    Paddock__V1__UpdateBudgetRequest request = PADDOCK__V1__UPDATE_BUDGET_REQUEST__INIT;
    request.sandbox_id = call->operands[0];
    cli_list words = {call->operand_count - 1, call->operands + 1};
    if (describe_limits(words, &request, call->arena, err) < 0) {
        call->exit_code = CLI_EXIT_USAGE;
        return -1;
    }
    return client_command(call, NULL, &pd_method_update_budget, &request.base, NULL, err);
}

const cli_command budget_show_command = {
    .name = "budget show",
    .summary = "Show what a sandbox and its forks may spend, and have spent",
    .operands = "SANDBOX",
    .example = "paddock budget show \"$id\"",
    .min_operands = 1,
    .max_operands = 1,
    .run = show_budget,
};

const cli_command budget_update_command = {
    .name = "budget update",
    .summary = "Limit what a sandbox and its forks may spend together",
    .details =
        "A limit is " LIMITS_HELP ".\nIt is a total, which what has been spent counts against. "
        "One that is left out\nstays as it is, and 'none' lifts one. Raising or lifting one "
        "takes an approver.",
    .operands = "SANDBOX LIMIT...",
    .example = "paddock budget update \"$id\" requests=500 sent=10M compute=none",
    .min_operands = 2,
    .max_operands = SIZE_MAX,
    .run = set_budget,
};
