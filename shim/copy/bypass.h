/* The former name of flags_note_managed_memory. */
#include "copy/hazards/flags.h"
#define bypass_note_managed_memory flags_note_managed_memory
