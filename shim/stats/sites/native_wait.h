/* Finds where a native thread sleeps, and in which library, from the return addresses on its stack.
 * Nothing unwinds another thread without stopping it, so this is a search: an address that an
 * earlier call left behind can mislead it. Runs on the sampler; no lock. */
#ifndef FEEDSHIM_STATS_SITES_NATIVE_WAIT_H
#define FEEDSHIM_STATS_SITES_NATIVE_WAIT_H

#include "stats/sites/place.h"

/* `stack` is the thread's stack pointer. False if no frame of the executable is near it. */
bool native_wait_locate(uintptr_t stack, struct place *place);

#endif
