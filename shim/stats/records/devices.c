#include "stats/records/devices.h"

#include "common/clock.h"
#include "common/strbuf.h"
#include "common/topology.h"
#include "driver/driver.h"
#include "stats/records/rank.h"

struct device devices[REPORT_DEVICES];
static _Atomic uint64_t first_launch_ns;

/* As nvidia-smi and DCGM write it. Under MIG this form of the call names the whole GPU, as they do.
 */
static void read_uuid(struct device *device, CUdevice handle)
{
    unsigned char bytes[16];
    if (driver.cuDeviceGetUuid(bytes, handle) != CUDA_SUCCESS)
        return;
    struct strbuf out = strbuf_start(device->uuid, sizeof device->uuid);
    strbuf_put(&out, "GPU");
    for (size_t i = 0; i < sizeof bytes; i++)
        strbuf_print(&out, "%s%02x", i <= 10 && i % 2 == 0 && i != 2 ? "-" : "", bytes[i]);
}

static void describe(struct device *device, CUdevice handle)
{
    char bus_id[32];
    if (driver.cuDeviceGetName(device->name, sizeof device->name - 1, handle) != CUDA_SUCCESS)
        device->name[0] = '\0';
    read_uuid(device, handle);
    if (driver.cuDeviceGetPCIBusId(bus_id, sizeof bus_id, handle) == CUDA_SUCCESS)
        device->link_bytes_per_s = (uint64_t)topology_link_rate("", bus_id);
    atomic_store(&device->described, true);
}

struct device *device_of_context(CUcontext context)
{
    CUcontext current;
    CUdevice handle;
    if (driver.cuCtxGetCurrent(&current) != CUDA_SUCCESS)
        return NULL;
    CUresult result = context == current ? driver.cuCtxGetDevice(&handle)
                                         : driver.cuCtxGetDevice_v2(&handle, context);
    if (result != CUDA_SUCCESS || handle < 0 || handle >= REPORT_DEVICES)
        return NULL;
    struct device *device = &devices[handle];
    if (!atomic_exchange(&device->claimed, true))
        describe(device, handle);
    return device;
}

void device_open_window(struct device *device)
{
    rank_read_variables();
    uint64_t now = clock_now_ns();
    uint64_t origin = 0;
    if (!atomic_compare_exchange_strong(&first_launch_ns, &origin, now) && origin > now)
        now = origin;
    relaxed_store(&device->last_computing_ns, now);
    atomic_store(&device->first_launch_ns, now);
}

uint64_t devices_first_launch_ns(void)
{
    return atomic_load(&first_launch_ns);
}

uint64_t devices_launches(void)
{
    uint64_t launches = 0;
    for (size_t i = 0; i < REPORT_DEVICES; i++)
        launches += relaxed_load(&devices[i].launches);
    return launches;
}

bool devices_computed_since(uint64_t then_ns)
{
    for (struct device *device = devices; device < devices + REPORT_DEVICES; device++)
        if (device_may_be_computing(device) || relaxed_load(&device->last_computing_ns) > then_ns)
            return true;
    return false;
}
