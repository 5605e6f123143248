/* Linked with -lcuda, and opened after cuInit. */
#include "driver/types.h"

CUresult cuFutureWorkAsync(CUstream stream, CUhostFn function, void *data);

__attribute__((visibility("default"))) CUresult queue(CUstream stream, CUhostFn function,
                                                      void *data)
{
    return cuFutureWorkAsync(stream, function, data);
}

__attribute__((weak)) void in_constructor(__typeof__(queue) *function); /* the program's */

__attribute__((constructor)) static void construct(void)
{
    if (in_constructor)
        in_constructor(queue);
}
