/* Fails the calls that the library adds: to the fake driver, mmap, mremap and pthread_create. */
#ifndef FEEDSHIM_TESTS_DIFFERENTIAL_FAULTS_H
#define FEEDSHIM_TESTS_DIFFERENTIAL_FAULTS_H

#include <stdbool.h>
#include <stdint.h>

/* Before cuInit. Calls are numbered from 1; each failure prints "failed NAME". */
void faults_arm(uint64_t first, bool from_then_on);
uint64_t faults_calls_seen(void);
/* What the library has mapped and not unmapped, once it has had time to drop its aliases. */
int64_t faults_mapped_bytes(void);

#endif
