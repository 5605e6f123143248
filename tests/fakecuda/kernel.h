/* Modules, and kernels as their C twins. */
#ifndef FEEDSHIM_TESTS_FAKECUDA_KERNEL_H
#define FEEDSHIM_TESTS_FAKECUDA_KERNEL_H

#include "call.h"

void modules_drop(CUcontext context);
CUresult module_load(CUmodule *module, const void *image);
CUresult module_unload(CUmodule module);
CUresult module_function(CUfunction *function, CUmodule module, const char *name);
CUresult module_global(CUdeviceptr *address, size_t *bytes, CUmodule module, const char *name);
CUresult kernel_launch(CUfunction function, CUstream stream, void **arguments);

#endif
