/* A budget as people type it: "requests=100", "sent=10M,compute=2h". */
#pragma once

#include "cli/frame/command.h"
#include "paddock/v1/budgets.pb-c.h"

#define LIMITS_HELP "requests=N, sent=SIZE, received=SIZE, secret-uses=N or compute=TIME"

/* Fills the request's `budget` and, for each limit that is "none", its `lift`. */
int describe_limits(cli_list words, Paddock__V1__UpdateBudgetRequest *request, pd_arena *arena,
                    pd_error *err);

/* For a new sandbox. Leaves `*budget` alone if there are no words. */
int describe_budget(cli_list words, Paddock__V1__Budget **budget, pd_arena *arena, pd_error *err);
