#include "services/template-builder/builder.h"

#include "services/template-builder/work/build.h"
#include "services/template-builder/work/build_log.h"
#include "services/template-builder/work/crew.h"
#include "services/template-builder/work/janitor.h"
#include "services/template-builder/work/sandbox.h"

#define DISPATCH_INTERVAL_MS 500

void builder_start(struct builder *builder)
{
    builder->crew = crew_new(builder->service->loop, builder->settings);
    builder->jobs = jobs_new(builder);
    builder->sandboxes = sandboxes_new(builder);
    builder->logs = build_logs_new();
    builder->janitor =
        pd_ticker_start("janitor", builder->settings->expiry_interval_ms, janitor_sweep, builder);
    builder->dispatcher =
        pd_ticker_start_dozing("dispatcher", DISPATCH_INTERVAL_MS, build_dispatch, builder);
}

void builder_stop(struct builder *builder)
{
    builder->stopping = true;
    /* Before the crew, to which it hands builds. */
    pd_ticker_stop(pd_take(builder->dispatcher));
    jobs_interrupt(builder->jobs);
    crew_free(builder->crew);
    pd_ticker_stop(builder->janitor);
    build_logs_free(builder->logs);
    sandboxes_free(builder->sandboxes);
    jobs_free(builder->jobs);
}
