/* The driver's 2D and 3D copy descriptions, turned into layouts. Any thread; no state or lock. */
#ifndef FEEDSHIM_COPY_PITCHED_H
#define FEEDSHIM_COPY_PITCHED_H

#include "copy/request.h"

/* Each fills in the call's endpoints and size, and whether it is pitched or irregular. */
void pitched_describe_2d(const CUDA_MEMCPY2D *plane, struct copy_call *call);
void pitched_describe_3d(const CUDA_MEMCPY3D *volume, struct copy_call *call);

#endif
