#include "hooks/names.h"

#include <string.h>

#include "driver/functions.h"
#include "driver/harmless.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define FIRST_64_BIT_VERSION 3020

#define SYMBOL(symbol, ...) " " #symbol
static const char hooked[] = DRIVER_HOOKED_FUNCTIONS(SYMBOL);
#undef SYMBOL

/* A name that is in neither table is unsafe if it contains one of these, unless it only asks. They
 * cover the families that queue work, capture it, share events, or end streams and contexts. */
static const char *const unsafe_parts[] = {
    "Stream", "Ctx", "Event", "Launch", "Memcpy", "Ipc", "Async", "Batch", "Capture", "Wait",
};

/* When the _v2 ABI came, if not with 64-bit addresses. */
static const struct {
    const char *name;
    int version;
} later_abis[] = {
    {"cuCtxDestroy", 4000},
    {"cuStreamDestroy", 4000},
    {"cuMemHostRegister", 6050},
    {"cuStreamBeginCapture", 10010},
    {"cuDevicePrimaryCtxRelease", 11000},
    {"cuDevicePrimaryCtxReset", 11000},
    {"cuIpcOpenMemHandle", 11000},
    {"cuStreamBatchMemOp", 11070},
    {"cuStreamWaitValue32", 11070},
    {"cuStreamWaitValue64", 11070},
    {"cuStreamWriteValue32", 11070},
    {"cuStreamWriteValue64", 11070},
    {"cuGetProcAddress", 12000},
    {"cuCtxSynchronize", 13000},
    {"cuMemcpyBatchAsync", 13000},
    {"cuMemcpy3DBatchAsync", 13000},
    {"cuLaunchHostFunc", 13010},
};

/* The next of a list's symbols that has the same name as `symbol`, from its suffixes on; or NULL.
 */
static const char *find_suffixes(const char *list, const char *symbol)
{
    size_t length = strcspn(symbol, "_");
    for (; length > 0 && *list; list += strcspn(list, " ")) {
        list += *list == ' ';
        if (strncmp(list, symbol, length) == 0 && strchr("_ ", list[length]))
            return list + length;
    }
    return NULL;
}

bool names_has_hooked_form(const char *symbol)
{
    return find_suffixes(hooked, symbol) != NULL;
}

bool names_is_unsafe(const char *symbol)
{
    bool is_listed = find_suffixes(driver_harmless_functions, symbol) != NULL;
    if (names_has_hooked_form(symbol))
        return !is_listed || strchr(symbol, '_');
    if (is_listed || strstr(symbol, "Get"))
        return false;
    for (size_t i = 0; i < COUNT(unsafe_parts); i++)
        if (strstr(symbol, unsafe_parts[i]))
            return true;
    return false;
}

const char *names_abi_suffix(const char *name, int version)
{
    int since = FIRST_64_BIT_VERSION;
    for (size_t i = 0; i < COUNT(later_abis); i++)
        if (strcmp(name, later_abis[i].name) == 0)
            since = later_abis[i].version;
    for (const char *form = hooked; version >= since && (form = find_suffixes(form, name));)
        if (strncmp(form, "_v2", strlen("_v2")) == 0)
            return "_v2";
    return "";
}
