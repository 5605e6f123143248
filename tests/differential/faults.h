/* Fails the calls that the library adds: to the fake driver, mmap, madvise and pthread_create. */
#ifndef FEEDSHIM_TESTS_DIFFERENTIAL_FAULTS_H
#define FEEDSHIM_TESTS_DIFFERENTIAL_FAULTS_H

#include <stdbool.h>
#include <stdint.h>

/* Before cuInit. Fails the call of this function that has this number, counted from 1, and perhaps
 * every added call after it. Counting by function keeps the numbers steady while other threads add
 * calls. Each failure prints "failed NAME"; with number 0, each call prints "called NAME". */
void faults_arm(const char *function, uint64_t number, bool from_then_on);
/* What the library has mapped and not unmapped. */
int64_t faults_mapped_bytes(void);

#endif
