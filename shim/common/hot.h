/* Marks the code and data that run on every launch, synchronisation and unstaged copy. After the
 * program has slept, each page that they touch costs a TLB miss, so the linker is asked to keep
 * them together. */
#ifndef FEEDSHIM_COMMON_HOT_H
#define FEEDSHIM_COMMON_HOT_H

#define HOT __attribute__((hot))
#define HOT_DATA __attribute__((section(".data.hot")))

#endif
