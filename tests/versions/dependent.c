/* A library between plugin.so and base.so, whose constructor needs base.so's to have ended. */
#include <stdbool.h>
#include <stdio.h>

extern bool base_is_ready;

__attribute__((constructor)) static void construct(void)
{
    if (!base_is_ready)
        puts("constructed too early");
}
