#include "copy/engine.h"

#include "copy/eligibility.h"
#include "copy/execute.h"
#include "copy/offers.h"
#include "copy/pools/context.h"
#include "copy/workers/fresh.h"
#include "copy/workers/pages.h"

void engine_start(void)
{
    pinned_pool_choose_worker_count();
    stats_workers(pinned_pool_worker_count());
    plan_start();
    fresh_start();
    pages_start();
}

/* Not inlined, so that a tiny copy does not pay for this stack frame. */
__attribute__((noinline)) static CUresult plan_and_execute(const struct copy_call *call,
                                                           enum direction direction)
{
    bool is_upload = direction == DIRECTION_UPLOAD;
    struct turn turn = {0};
    struct transfer transfer = {
        .direction = direction,
        .host = is_upload ? call->from.layout : call->to.layout,
        .device = is_upload ? call->to.layout : call->from.layout,
        .bytes = call->bytes,
        .stream = call->stream,
        .is_async = call->is_async,
        .is_pitched = call->is_pitched,
        .turn = &turn,
    };
    struct plan plan = plan_copy(call, &transfer);
    transfer.checks_pages = plan.method != METHOD_DRIVER && pages_need_checking();
    struct stats_copy record = {
        .direction = direction,
        .bytes = call->bytes,
        .stream = call->stream,
        .is_async = call->is_async,
        /* While feedshim waits for the stream, the call is sampled as a staged one. */
        .reason = plan.method == METHOD_DRIVER || transfer.is_pinned ? plan.reason : PASS_NONE,
    };
    stats_copy_begin(&record);
    struct outcome outcome = execute_copy(call, &transfer, &plan);
    if (turn.held)
        turns_leave(&turn);
    record.reason = transfer.is_pinned ? PASS_PINNED : outcome.reason;
    record.queue_wait_ns = outcome.queue_wait_ns;
    stats_copy_end(&record, outcome.result);
    if (transfer.context)
        context_put(transfer.context);
    return outcome.result;
}

CUresult engine_copy(const struct copy_call *call)
{
    enum direction direction;
    CUresult result;
    bool has_direction = eligibility_direction(call, &direction);
    if (!has_direction || direction != DIRECTION_UPLOAD)
        offers_note_work();
    else
        offers_note_upload(call->to.layout.base);
    if (!has_direction)
        return call->call_driver(call->packed);
    if (engine_try_tiny_copy(direction, call->bytes, call->is_async, call->call_driver,
                             call->packed, &result))
        return result;
    return plan_and_execute(call, direction);
}
