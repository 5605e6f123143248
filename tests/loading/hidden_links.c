/* Linked with -lcuda. */
#include "hidden_calls.h"

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void *data);
CUresult cuStreamBeginCapture_v2(CUstream stream, unsigned mode);

static CUresult queue(CUstream stream, CUhostFn function, void *data)
{
    return cuLaunchHostFunc(stream, function, data);
}

static CUresult begin_capture(CUstream stream, unsigned mode)
{
    return cuStreamBeginCapture_v2(stream, mode);
}

__attribute__((visibility("default"))) struct hidden_calls calls = {queue, begin_capture};

__attribute__((constructor)) static void construct(void)
{
    in_constructor(&calls);
}
