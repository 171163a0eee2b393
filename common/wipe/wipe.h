/* Secrets pass through the buffers of gRPC, OpenSSL, curl, jansson and our own streams, none of
 * which knows that it holds one. So a process that handles secrets wipes all the memory that it
 * frees. */
#pragma once

/* From now on, free and realloc overwrite what they give up, whichever library calls them. Call it
 * before any thread starts. It does nothing under a sanitizer, which has those functions itself. */
void pd_wipe_freed_memory(void);
