/* Opened with RTLD_LOCAL, as Python opens extensions. Only from here does RTLD_DEFAULT reach its
 * dependencies: a link of the chain, and the driver. */
#include <dlfcn.h>

__attribute__((visibility("default"))) void plugin_find(const char *name, void **found)
{
    *found = dlsym(RTLD_DEFAULT, name); /* not a tail call: the caller's address is the point */
}
