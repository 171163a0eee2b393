/* Files as envd describes them. */
#pragma once

#include "common/base/arena.h"
#include "e2b/envd.pb-c.h"
#include "paddock/v1/files.pb-c.h"

/* E2B's file metadata are the attributes whose names start with this. */
#define E2B_METADATA_PREFIX "e2b."

/* Borrows from `file`. NULL gives NULL. */
Envd__Entry *e2b_entry(const Paddock__V1__FileInfo *file, pd_arena *arena);

/* envd has text where Linux has bytes: NUL and what is not UTF-8 become '?'. */
char *e2b_text(ProtobufCBinaryData bytes, pd_arena *arena);
