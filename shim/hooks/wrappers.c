/* Makes hook_<symbol> for each row of DRIVER_HOOKED_FUNCTIONS, from the row's class. A wrapper only
 * hands the call to the plain functions of classes.h, on the program's thread and with no lock.
 *
 * WRAP_<class> gets the wrapper's declaration (`head`), the driver's function (`real`), the
 * arguments in parentheses, and the stream that 0 stands for in this function (`stream_0`). */
#include "copy/hazards/host_writers.h"
#include "copy/offers.h"
#include "hooks/classes.h"
#include "hooks/hooks.h"

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarators and argument lists
#define LIST(...) __VA_ARGS__

/* Queues a kernel on `stream`, or on the stream in `config`. */
#define WRAP_LAUNCH(head, real, arguments, stream_0)                                               \
    head { return hooks_launched(real arguments, stream_or(stream, stream_0)); }
#define WRAP_LAUNCH_EX(head, real, arguments, stream_0)                                            \
    head { return hooks_launched(real arguments,                                                   \
                                 stream_or(config ? config->hStream : NULL, stream_0)); }

/* Queues work on `stream` that can write pageable memory later, or wait for someone who does.
 * A graph may hold such work, and also counts as a launch. */
#define WRAP_HOST_WRITER(head, real, arguments, stream_0)                                          \
    head { bool tracked = hooks_writer_begin();                                                    \
           return hooks_writer_end(tracked, real arguments, stream_or(stream, stream_0)); }
#define WRAP_LAUNCH_GRAPH(head, real, arguments, stream_0)                                         \
    head { bool tracked = hooks_writer_begin();                                                    \
           return hooks_graph_end(tracked, real arguments, stream_or(stream, stream_0)); }

/* Queues other work that writes memory at an address, which may be that of pinned memory. */
#define WRAP_WRITE(head, real, arguments, stream_0)                                                \
    head { offers_note_work(); return real arguments; }

/* Makes a stream wait for an event; lets another process record one. */
#define WRAP_WAIT_EVENT(head, real, arguments, stream_0)                                           \
    head { return hooks_wait_event(stream_0, real, LIST arguments); }
#define WRAP_SHARE_EVENT(head, real, arguments, stream_0)                                          \
    head { hooks_share_event(); return real arguments; }

/* Makes all later work of a context wait for an event. */
#define WRAP_CONTEXT_WAIT(head, real, arguments, stream_0)                                         \
    head { hooks_context_wait(); return real arguments; }

/* Blocks the calling thread until work on the GPU has finished. */
#define WRAP_SYNC(head, real, arguments, stream_0)                                                 \
    head { struct hooked_sync sync = hooks_sync_begin();                                           \
           return hooks_sync_end(sync, real arguments); }

/* Begins or ends a graph capture on `stream`. */
#define WRAP_BEGIN_CAPTURE(head, real, arguments, stream_0)                                        \
    head { bool tracked = hooks_capture_opening(stream_or(stream, stream_0));                      \
           return hooks_capture_opened(tracked, real arguments, stream_or(stream, stream_0)); }
#define WRAP_END_CAPTURE(head, real, arguments, stream_0)                                          \
    head { return hooks_capture_ended(real arguments, stream_or(stream, stream_0)); }

/* Allocates `bytes` of device memory, and stores its `address` or `handle`. */
#define ALLOCATE(kind, key, head, real, arguments, stream_0)                                       \
    head { struct hooked_alloc alloc = hooks_alloc_begin(kind);                                    \
           while (hooks_alloc_should_retry(&alloc, real arguments, bytes)) {}                      \
           return hooks_alloc_end(&alloc, key, bytes); }
#define WRAP_ALLOC_ASYNC(...) ALLOCATE(ALLOC_STREAM_ORDERED, address, __VA_ARGS__)
#define WRAP_ALLOC_MANAGED(...) ALLOCATE(ALLOC_MANAGED, address, __VA_ARGS__)

/* Allocates device memory of a size that only the driver knows. */
#define WRAP_ALLOC_ARRAY(head, real, arguments, stream_0)                                          \
    head { CUresult result = real arguments;                                                       \
           return hooks_array_should_retry(result) ? hooks_array_retried(real arguments) : result; }

/* Allocates `bytes` of pinned host memory, and stores its `address`. */
#define WRAP_ALLOC_PINNED(head, real, arguments, stream_0)                                         \
    head { struct hooked_alloc alloc = hooks_alloc_begin(ALLOC_PINNED);                            \
           return hooks_pinned(&alloc, real arguments, address, bytes); }

/* Pins `bytes` of the program's memory at `address`. */
#define WRAP_PIN(head, real, arguments, stream_0)                                                  \
    head { struct hooked_alloc alloc = hooks_alloc_begin(ALLOC_PINNED);                            \
           return hooks_pinned(&alloc, real arguments, &address, bytes); }

/* Gives a pool of memory of this `type` at this `location`; gives memory that a CPU may write while
 * a kernel reads it. */
#define WRAP_FIND_POOL(head, real, arguments, stream_0)                                            \
    head { hooks_memory_kind(type, location); return real arguments; }
#define WRAP_SIGNAL_MEMORY(head, real, arguments, stream_0)                                        \
    head { host_writers_note_signal_memory(); return real arguments; }

/* Lets others reach the device memory at `address`; maps memory of another process. */
#define WRAP_SHARE_MEMORY(head, real, arguments, stream_0)                                         \
    head { hooks_share_memory((CUdeviceptr)address); return real arguments; }
#define WRAP_IMPORT_MEMORY(head, real, arguments, stream_0)                                        \
    head { return hooks_imported(real arguments, address); }

/* Stores the driver's `function` for a `name`, `version` and `flags`. */
#define WRAP_LOOK_UP(head, real, arguments, stream_0)                                              \
    head { return hooks_looked_up(real arguments, name, version, flags, function); }

/* Frees or destroys something. All rows of one of these classes have the same parameters. */
#define FORWARD(function, head, real, arguments, stream_0)                                         \
    head { return function(real, LIST arguments); }
#define WRAP_FREE_ASYNC(...) FORWARD(hooks_free_async, __VA_ARGS__)
#define WRAP_UNPIN(...) FORWARD(hooks_unpin, __VA_ARGS__)
#define WRAP_DESTROY_STREAM(...) FORWARD(hooks_destroy_stream, __VA_ARGS__)
#define WRAP_DESTROY_CONTEXT(...) FORWARD(hooks_destroy_context, __VA_ARGS__)
#define WRAP_RESET_PRIMARY(...) FORWARD(hooks_reset_primary, __VA_ARGS__)
#define WRAP_RELEASE_PRIMARY(...) FORWARD(hooks_release_primary, __VA_ARGS__)

/* hook_<symbol> is written out: in copy.c or copy_pitched.c, or in the file of its family. */
#define WRAP_COPY(...)
#define WRAP_CUSTOM(...)

/* The compiler evaluates the search for _ptds or _ptsz. */
#define WRAP(symbol, class, parameters, arguments)                                                 \
    WRAP_##class(CUresult hook_##symbol parameters, driver.symbol, arguments,                      \
                 (__builtin_strstr(#symbol, "_pt") ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY))
// NOLINTEND(bugprone-macro-parentheses)
// clang-format on

DRIVER_HOOKED_FUNCTIONS(WRAP)
