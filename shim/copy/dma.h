/* Async copies between packed pinned memory and a stretch of the program's device memory. */
#ifndef FEEDSHIM_COPY_DMA_H
#define FEEDSHIM_COPY_DMA_H

#include "copy/request.h"

/* On the program's stream, in the transfer's direction. */
CUresult dma_queue(const struct transfer *transfer, size_t offset, char *packed, size_t bytes);

/* Waits for all that a copy on the stream would wait for, and counts that as queue wait. */
CUresult dma_wait_for_stream(struct transfer *transfer);

#endif
