#include "stats/records/trace.h"

#include <inttypes.h>

#include "common/numbers.h"
#include "common/safe_write.h"
#include "common/strbuf.h"
#include "stats/records/threads.h"

/* The earliest are kept: a file of at most about 10 MB. Gaps have a list of their own. */
#define CALLS_MAX 49152
#define GAPS_MAX 16384
#define EVENT_TEXT_MAX 512
/* Above every thread id, so that each GPU gets a track of its own. */
#define FIRST_GPU_TRACK 5000000U

struct event {
    uint64_t start_ns, length_ns, bytes, queue_wait_ns;
    unsigned what;     /* an activity for a call, a cause for a gap */
    atomic_uint track; /* written last; 0: not yet */
};

struct event_list {
    _Atomic uint64_t offered;
    size_t capacity;
    struct event *events;
};

static atomic_bool enabled;
static struct event call_events[CALLS_MAX], gap_events[GAPS_MAX];
static struct event_list calls = {0, CALLS_MAX, call_events}, gaps = {0, GAPS_MAX, gap_events};

void trace_start(void)
{
    atomic_store(&enabled, true);
}

bool trace_is_on(void)
{
    return relaxed_load(&enabled);
}

static void offer(struct event_list *list, struct event event, unsigned track)
{
    uint64_t index = relaxed_add(&list->offered, 1);
    if (index >= list->capacity)
        return;
    struct event *slot = &list->events[index];
    slot->start_ns = event.start_ns;
    slot->length_ns = event.length_ns;
    slot->bytes = event.bytes;
    slot->queue_wait_ns = event.queue_wait_ns;
    slot->what = event.what;
    atomic_store_explicit(&slot->track, track, memory_order_release);
}

void trace_call(enum activity call, uint64_t start_ns, uint64_t length_ns, uint64_t bytes,
                uint64_t queue_wait_ns)
{
    if (trace_is_on())
        offer(&calls, (struct event){start_ns, length_ns, bytes, queue_wait_ns, call, 0},
              (unsigned)relaxed_load(&threads_self()->tid));
}

void trace_gap(unsigned ordinal, enum cause cause, uint64_t start_ns, uint64_t length_ns)
{
    if (trace_is_on())
        offer(&gaps, (struct event){start_ns, length_ns, 0, 0, cause, 0},
              FIRST_GPU_TRACK + ordinal);
}

static size_t kept(struct event_list *list)
{
    return min_u64(relaxed_load(&list->offered), list->capacity);
}

uint64_t trace_version(void)
{
    return kept(&calls) + kept(&gaps);
}

static void put_call(struct strbuf *out, const struct event *event)
{
    static const char *const classes[] = {[COPY_STAGED] = "staged",
                                          [COPY_PAGEABLE] = "pageable",
                                          [COPY_PINNED] = "pinned",
                                          [COPY_SMALL] = "small"};
    enum activity call = event->what;
    if (call == ACTIVITY_SYNC) {
        strbuf_put(out, "\"cat\":\"wait\",\"name\":\"synchronise\"");
        return;
    }
    if (activity_is_copy(call))
        strbuf_print(out, "\"cat\":\"copy\",\"name\":\"%s (%s)\"",
                     activity_direction(call) == DIRECTION_UPLOAD ? "upload" : "download",
                     classes[activity_class(call)]);
    else
        strbuf_print(out, "\"cat\":\"allocation\",\"name\":\"%s\"",
                     call == ACTIVITY_ALLOC ? "allocate" : "free");
    strbuf_print(out, ",\"args\":{\"bytes\":%" PRIu64, event->bytes);
    if (event->queue_wait_ns) {
        strbuf_put(out, ",\"queue_wait_us\":");
        strbuf_fixed(out, event->queue_wait_ns, 3);
    }
    strbuf_put(out, "}");
}

#define CAUSE_TEXT(name, key, text) [name] = (text),

static void put_gap(struct strbuf *out, const struct event *event)
{
    static const char *const causes[] = {IDLE_CAUSES(CAUSE_TEXT)};
    strbuf_print(out, "\"cat\":\"idle\",\"name\":\"idle: %s\"", causes[event->what]);
}

static void put_names(struct strbuf *out, const struct report *report)
{
    strbuf_print(out,
                 "{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":%" PRIu64 ",\"args\":{\"name\":",
                 report->pid);
    strbuf_json_string(out, report->script[0] ? report->script : report->program);
    strbuf_put(out, "}}");
    for (size_t i = 0; i < report->device_count; i++) {
        uint64_t ordinal = report->devices[i].ordinal;
        strbuf_print(out,
                     ",\n{\"ph\":\"M\",\"name\":\"thread_name\",\"pid\":%" PRIu64
                     ",\"tid\":%" PRIu64 ",\"args\":{\"name\":\"GPU %" PRIu64 "\"}}",
                     report->pid, FIRST_GPU_TRACK + ordinal, ordinal);
    }
}

static int flush(struct strbuf *out, int descriptor)
{
    int error = safe_write(descriptor, out->buffer, out->length);
    *out = strbuf_start(out->buffer, out->size);
    return error;
}

static int put_events(struct strbuf *out, int descriptor, uint64_t pid, struct event_list *list)
{
    int error = 0;
    for (size_t i = 0, count = kept(list); i < count && !error; i++) {
        const struct event *event = &list->events[i];
        unsigned track = atomic_load_explicit(&list->events[i].track, memory_order_acquire);
        if (!track)
            continue;
        strbuf_print(out, ",\n{\"ph\":\"X\",\"pid\":%" PRIu64 ",\"tid\":%u,\"ts\":", pid, track);
        strbuf_fixed(out, event->start_ns, 3);
        strbuf_put(out, ",\"dur\":");
        strbuf_fixed(out, event->length_ns, 3);
        strbuf_put(out, ",");
        (list == &calls ? put_call : put_gap)(out, event);
        strbuf_put(out, "}");
        if (out->size - out->length < EVENT_TEXT_MAX)
            error = flush(out, descriptor);
    }
    return error;
}

int trace_write(int descriptor, const struct report *report)
{
    static char buffer[65536];
    struct strbuf out = strbuf_start(buffer, sizeof buffer);
    uint64_t kept_events = trace_version();
    uint64_t dropped = relaxed_load(&calls.offered) + relaxed_load(&gaps.offered) - kept_events;
    strbuf_print(&out, "{\"otherData\":{\"dropped_events\":%" PRIu64 "},\"traceEvents\":[\n",
                 kept(&calls) == CALLS_MAX || kept(&gaps) == GAPS_MAX ? dropped : 0);
    put_names(&out, report);
    int error = put_events(&out, descriptor, report->pid, &calls);
    if (!error)
        error = put_events(&out, descriptor, report->pid, &gaps);
    strbuf_put(&out, "\n]}\n");
    return error ? error : flush(&out, descriptor);
}
