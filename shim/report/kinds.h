/* The enumerations that the copy engine, the statistics and the report share. No code. */
#ifndef FEEDSHIM_REPORT_KINDS_H
#define FEEDSHIM_REPORT_KINDS_H

enum direction {
    DIRECTION_UPLOAD,
    DIRECTION_DOWNLOAD,
    DIRECTION_COUNT,
};

/* X(name, JSON key, text): why a copy went to the driver unchanged. */
#define PASS_REASONS(X)                                                                            \
    X(PASS_SMALL, "small", "small")                                                                \
    X(PASS_SMALL_BEHIND_WORK, "small_behind_work", "at most 2 MiB on a busy stream")               \
    X(PASS_PINNED, "pinned", "already pinned")                                                     \
    X(PASS_PARTLY_REGISTERED, "partly_registered", "partly registered")                            \
    X(PASS_MANAGED, "managed", "managed memory")                                                   \
    X(PASS_PEER, "peer_or_ipc", "peer or IPC memory")                                              \
    X(PASS_GREEN_CONTEXT, "green_context", "green context")                                        \
    X(PASS_NO_CONTEXT, "no_context", "no context")                                                 \
    X(PASS_CAPTURE, "capture", "graph capture open")                                               \
    X(PASS_EXITING, "exiting", "process exiting")                                                  \
    X(PASS_COHERENT, "coherent_host", "GPU shares the host's memory")                              \
    X(PASS_POOL_BUSY, "pool_busy", "pool in use")                                                  \
    X(PASS_POOL_OFF, "pool_off", "FEEDSHIM_POOL_SIZE too small")                                   \
    X(PASS_OBSERVE, "observe", "observe mode")                                                     \
    X(PASS_NO_GAIN, "no_gain", "the driver was as fast")                                           \
    X(PASS_CALIBRATION, "calibration", "timing the driver")                                        \
    X(PASS_FAILED, "failed", "feedshim failed")                                                    \
    X(PASS_DOUBT, "doubt", "in doubt")

#define PASS_REASON_NAME(name, key, text) name,
enum pass_reason {
    PASS_REASONS(PASS_REASON_NAME) PASS_REASON_COUNT,
    PASS_NONE = PASS_REASON_COUNT, /* staged */
};
#undef PASS_REASON_NAME

/* X(name, JSON key): what the engine did, counted with the bytes concerned. */
#define ENGINE_EVENTS(X)                                                                           \
    X(ENGINE_OVERLAPPED, "overlapped")         /* uploaded into device staging behind work */      \
    X(ENGINE_STAGING_FULL, "staging_full")     /* not overlapped: FEEDSHIM_DEVICE_POOL_SIZE */     \
    X(ENGINE_READ_DEFERRED, "read_deferred")   /* not overlapped: queued work might write it */    \
    X(ENGINE_AHEAD, "uploaded_ahead")          /* was on the GPU before the loop asked */          \
    X(ENGINE_AHEAD_WASTED, "wasted_ahead")     /* went there, and was not used */                  \
    X(ENGINE_PACED, "paced")                   /* feedshim waited for the GPU, to send it ahead */ \
    X(ENGINE_RETURNED_EARLY, "returned_early") /* eager mode ran ahead of the stream */            \
    X(ENGINE_PITCHED, "pitched")               /* a staged 2D or 3D copy */                        \
    X(ENGINE_ALIASED, "aliased")               /* only in reports saved before 0.3.0 */            \
    X(ENGINE_SHARED_MEMCPY, "shared_memcpy")   /* to or from pinned memory, by the workers */      \
    X(ENGINE_ALLOC_CACHE_HIT, "alloc_cache_hit")

#define ENGINE_EVENT_NAME(name, key) name,
enum engine_event {
    ENGINE_EVENTS(ENGINE_EVENT_NAME) ENGINE_EVENT_COUNT
};
#undef ENGINE_EVENT_NAME

/* X(name, JSON key): the program's allocations. */
#define ALLOC_KINDS(X)                                                                             \
    X(ALLOC_DEVICE, "device")                                                                      \
    X(ALLOC_PITCHED, "pitched")                                                                    \
    X(ALLOC_MANAGED, "managed")                                                                    \
    X(ALLOC_STREAM_ORDERED, "stream_ordered")                                                      \
    X(ALLOC_VMM, "vmm")                                                                            \
    X(ALLOC_PINNED, "pinned")

/* X(name, JSON key): feedshim's own memory. */
#define OWN_MEMORY_KINDS(X)                                                                        \
    X(OWN_PINNED, "pinned")                                                                        \
    X(OWN_STAGING, "device_staging")                                                               \
    X(OWN_ALLOC_CACHE, "alloc_cache")

#define MEMORY_KIND_NAME(name, key) name,
enum alloc_kind {
    ALLOC_KINDS(MEMORY_KIND_NAME) ALLOC_KIND_COUNT
};
enum own_memory {
    OWN_MEMORY_KINDS(MEMORY_KIND_NAME) OWN_MEMORY_COUNT
};
#undef MEMORY_KIND_NAME

#endif
