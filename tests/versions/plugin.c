/* Linked with -lcuda, and opened after cuInit. */
#include "driver/types.h"

CUresult cuFutureWorkAsync(CUstream stream, CUhostFn function, void *data);

__attribute__((visibility("default"))) CUresult queue(CUstream stream, CUhostFn function,
                                                      void *data)
{
    return cuFutureWorkAsync(stream, function, data);
}
