/* Async copies between packed pinned memory and a stretch of the program's device memory. */
#ifndef FEEDSHIM_COPY_DMA_H
#define FEEDSHIM_COPY_DMA_H

#include "copy/request.h"

/* On the program's stream, in the transfer's direction. */
CUresult dma_queue(const struct transfer *transfer, size_t offset, char *packed, size_t bytes);

/* Whether a copy queued on the stream now would have to wait. Call with captures held off. */
CUresult dma_stream_is_busy(CUstream stream, bool *is_busy);

#endif
