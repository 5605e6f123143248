/* The doctor's lines about the machine around the GPUs. */
#ifndef FEEDSHIM_PROBE_MACHINE_H
#define FEEDSHIM_PROBE_MACHINE_H

#include "probe/exchange.h"

/* One labelled line of the doctor's output. */
void machine_print_line(const char *label, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

void machine_print_driver(const struct probe *probe);
void machine_print_gpus(const struct probe *probe);
void machine_print_limits(void);

#endif
