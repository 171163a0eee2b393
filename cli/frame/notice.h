/* A word of progress for a blocking call that is usually quick. */
#pragma once

#include "common/base/memory.h"

typedef struct cli_notice cli_notice;

/* Prints `text`, which must last, unless it is freed within two seconds. It is NULL, and silent,
 * if stderr is no terminal: there the output of a sandbox's command must stay as it is. */
cli_notice *cli_notice_if_slow(const char *text);
void cli_notice_free(cli_notice *notice);
PD_DEFINE_CLEANUP(cli_notice, cli_notice_free)
