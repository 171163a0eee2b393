/* Private to the toolbox: a tool, and one call of it. */
#pragma once

#include "common/message/message.h"
#include "common/toolbox/parameters.h"
#include "common/toolbox/show.h"
#include "common/toolbox/toolbox.h"

typedef struct job job;

/* What a client may show its user before a call. */
typedef enum tool_effect {
    TOOL_READS,
    TOOL_ADDS,
    TOOL_DESTROYS,
    TOOL_DOES_ANYTHING, /* also outside the sandbox */
} tool_effect;

typedef struct tool {
    const char *name;
    const char *description;
    tool_effect effect;
    const parameter *parameters;
    /* With checked arguments. It calls job_call or job_ask, or fails. */
    int (*start)(job *work, pd_error *err);
} tool;

extern const tool create_sandbox_tool, list_sandboxes_tool, resume_sandbox_tool,
    delete_sandbox_tool, get_budget_tool;
extern const tool create_snapshot_tool, list_snapshots_tool, fork_sandbox_tool,
    rollback_sandbox_tool;
extern const tool run_command_tool, read_file_tool, write_file_tool, list_files_tool;

#define SANDBOX_ID_PARAMETER                                                                       \
    {                                                                                              \
        "sandbox_id", PARAMETER_TEXT, "The sandbox's id.", true                                    \
    }

/* Takes a response, which lasts for this call. Returns false if it wants no more of them. */
typedef bool job_receiver(job *work, const void *response);
/* The tool's result, once the call has succeeded. */
typedef json_t *job_conclusion(job *work);

struct job {
    pd_toolbox *box;
    pd_mcp_request *request;
    pd_arena *arena; /* lasts as long as the job */
    void *state;     /* the tool's, in the arena */
    /* The tool may set this. It runs in place of cancelling the call, and leads to job_tell_last.
     */
    void (*abandoned)(job *work);

    /* The rest is private. */
    const pd_method *method;
    pd_stream *call;
    pd_stream *aside;
    job_receiver *receive;
    job_conclusion *conclude;
    json_t *(*describe)(job *work, const void *response);
    json_t *value;
};

void job_run(pd_toolbox *box, pd_mcp_request *request, const tool *chosen);

/* Arguments. Those that are absent give "", `otherwise`, false, none, and nothing. */
char *job_text(const job *work, const char *name);
uint64_t job_number(const job *work, const char *name, uint64_t otherwise);
bool job_flag(const job *work, const char *name);
char **job_texts(const job *work, const char *name, size_t *count);
/* Adds the argument's pairs to the message's map of the same name. */
void job_put_map(const job *work, const char *name, ProtobufCMessage *message);

/* A request of that method, with the argument `sandbox_id` if it has such a field. */
void *job_new_request(const job *work, const pd_method *method);
char *job_new_key(const job *work);

/* Both start the job's call, with one request. The second is for a unary call, whose response
 * `describe` turns into an object. They return 0. */
int job_call(job *work, const pd_method *method, const void *request, job_receiver *receive,
             job_conclusion *conclude);
int job_ask(job *work, const pd_method *method, const void *request,
            json_t *(*describe)(job *work, const void *response));

/* A unary call beside that one, whose outcome shows there or does not matter. It replaces any
 * earlier one. */
void job_tell(job *work, const pd_method *method, const void *request);
/* The same for a job that was abandoned, which ends when this call does. */
void job_tell_last(job *work, const pd_method *method, const void *request);
