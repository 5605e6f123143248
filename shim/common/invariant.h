/* Assertions for the sanitizer builds, which define FEEDSHIM_CHECKED. In the library that users
 * load they compile to nothing, since that one must never abort its host. */
#ifndef FEEDSHIM_COMMON_INVARIANT_H
#define FEEDSHIM_COMMON_INVARIANT_H

#ifdef FEEDSHIM_CHECKED
#include <assert.h>
#define INVARIANT(condition) assert(condition)
#else
/* The condition is compiled, so that it cannot rot, but never evaluated. */
#define INVARIANT(condition) ((void)sizeof(!(condition)))
#endif

#endif
