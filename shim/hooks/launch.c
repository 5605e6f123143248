/* Kernel launches: the hottest hooks. */
#include "common/hot.h"
#include "hooks/hooks.h"
#include "hooks/scope.h"
#include "stats/stats.h"

HOT static CUresult launched(CUresult result, CUstream stream)
{
    if (result != CUDA_SUCCESS || !scope_enter())
        return result;
    stats_launch(stream);
    return scope_leave(result);
}

HOT CUresult hook_cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                 unsigned grid_z, unsigned block_x, unsigned block_y,
                                 unsigned block_z, unsigned shared, CUstream stream,
                                 void **arguments, void **extra)
{
    CUresult result = driver.cuLaunchKernel(function, grid_x, grid_y, grid_z, block_x, block_y,
                                            block_z, shared, stream, arguments, extra);
    return launched(result, or_legacy(stream));
}

HOT CUresult hook_cuLaunchKernel_ptsz(CUfunction function, unsigned grid_x, unsigned grid_y,
                                      unsigned grid_z, unsigned block_x, unsigned block_y,
                                      unsigned block_z, unsigned shared, CUstream stream,
                                      void **arguments, void **extra)
{
    CUresult result = driver.cuLaunchKernel_ptsz(function, grid_x, grid_y, grid_z, block_x, block_y,
                                                 block_z, shared, stream, arguments, extra);
    return launched(result, or_per_thread(stream));
}

HOT CUresult hook_cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                            unsigned grid_z, unsigned block_x, unsigned block_y,
                                            unsigned block_z, unsigned shared, CUstream stream,
                                            void **arguments)
{
    CUresult result = driver.cuLaunchCooperativeKernel(function, grid_x, grid_y, grid_z, block_x,
                                                       block_y, block_z, shared, stream, arguments);
    return launched(result, or_legacy(stream));
}

HOT CUresult hook_cuLaunchCooperativeKernel_ptsz(CUfunction function, unsigned grid_x,
                                                 unsigned grid_y, unsigned grid_z, unsigned block_x,
                                                 unsigned block_y, unsigned block_z,
                                                 unsigned shared, CUstream stream, void **arguments)
{
    CUresult result = driver.cuLaunchCooperativeKernel_ptsz(
        function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, stream, arguments);
    return launched(result, or_per_thread(stream));
}

HOT CUresult hook_cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function,
                                   void **arguments, void **extra)
{
    CUresult result = driver.cuLaunchKernelEx(config, function, arguments, extra);
    return launched(result, or_legacy(config ? config->hStream : NULL));
}

HOT CUresult hook_cuLaunchKernelEx_ptsz(const CUlaunchConfig *config, CUfunction function,
                                        void **arguments, void **extra)
{
    CUresult result = driver.cuLaunchKernelEx_ptsz(config, function, arguments, extra);
    return launched(result, or_per_thread(config ? config->hStream : NULL));
}
