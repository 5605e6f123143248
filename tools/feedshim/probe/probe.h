/* The part of `feedshim doctor` that uses CUDA. It runs in a process of its own, with or without
 * the library preloaded, so that it meets the hooks as a program does and a broken driver cannot
 * take the doctor down. */
#ifndef FEEDSHIM_PROBE_PROBE_H
#define FEEDSHIM_PROBE_PROBE_H

#include "probe/exchange.h"

#define PROBE_ARGUMENT "--internal-probe"

/* The doctor's side: starts a probe in the current environment and waits for its answer. */
void probe_ask(struct probe *probe);

/* The probe's side, when started with PROBE_ARGUMENT. Returns an exit status. */
int probe_main(void);

#endif
