/* The stock templates that hosts have only once an operator has built them. */
#pragma once

/* For the message that `name` was not found: how to get it, or NULL if it is none of those. */
const char *pd_stock_remedy(const char *name);
