/* The driver calls on the program's stream: async copies between packed host memory and a part of
 * a transfer's device side. Runs on the program's thread that copies; no state and no lock. */
#ifndef FEEDSHIM_COPY_DMA_H
#define FEEDSHIM_COPY_DMA_H

#include "copy/request.h"

/* Copies the transfer's `bytes` from `offset` on, in its direction. */
CUresult dma_queue(const struct transfer *transfer, size_t offset, char *packed, size_t bytes);

/* Whether a copy queued on the stream now would have to wait. Call with captures held off. */
CUresult dma_stream_is_busy(CUstream stream, bool *is_busy);

#endif
