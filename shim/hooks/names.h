/* What a driver function's name says about it. A symbol is a name with the suffixes of one form:
 * _v2 for an ABI, _ptds or _ptsz for the per-thread stream. Pure functions: any thread, no lock. */
#ifndef FEEDSHIM_HOOKS_NAMES_H
#define FEEDSHIM_HOOKS_NAMES_H

#include <stdbool.h>

#define NAMES_SIZE 64 /* holds any hooked symbol */

/* Whether this name, with any suffixes, is hooked. */
bool names_has_hooked_form(const char *symbol);

/* For a symbol that is not hooked: whether feedshim must stand down when it is called. */
bool names_is_unsafe(const char *symbol);

/* "_v2" or "": the ABI of a hooked name that this version of CUDA uses. */
const char *names_abi_suffix(const char *name, int version);

#endif
