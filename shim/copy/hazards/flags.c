#include "copy/hazards/flags.h"

#include <stdatomic.h>

#include "common/exit.h"
#include "common/options.h"

static atomic_int green_contexts;
static atomic_bool has_context_wait;

bool flags_may_stage(void)
{
    return options_get()->mode != MODE_OBSERVE && !exit_has_begun();
}

void flags_count_green_contexts(int change)
{
    green_contexts += change;
}

bool flags_has_green_contexts(void)
{
    return green_contexts > 0;
}

void flags_note_context_wait(void)
{
    has_context_wait = true;
}

bool flags_has_context_wait(void)
{
    return has_context_wait;
}
