/* What `paddock bench` asks of the floor: a line of JSON each, which another answers. */
#pragma once

#include "services/host-worker/floor/bare.h"

#define ORDERS_HELP                                                                                \
    "  {\"do\":\"start\", \"count\":N, \"atOnce\":N, \"argv\":[...]}\n"                            \
    "      Restores VMs, sets their clocks, reseeds them, and runs any command in each.\n"         \
    "  {\"do\":\"run\", \"argv\":[...]}\n"                                                         \
    "  {\"do\":\"write\" or \"read\", \"path\":PATH, \"bytes\":N}\n"                               \
    "  {\"do\":\"save\"}\n"                                                                        \
    "      In the first of them: a command, a file's transfer, and a save of the whole VM.\n"      \
    "  {\"do\":\"end\"}\n"                                                                         \
    "      Ends them, and puts the disk back as it was.\n"

/* From stdin until its end, or until one fails. */
int orders_serve(const bare_job *job, pd_error *err);
