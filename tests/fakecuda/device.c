#include <stdio.h>

#include "context.h"

struct device devices[MAX_DEVICES];

CUresult device_check(CUdevice device)
{
    return device >= 0 && device < settings.devices ? CUDA_SUCCESS : ERROR_INVALID_DEVICE;
}

CUresult device_get(CUdevice *device, int ordinal)
{
    *device = ordinal;
    return device_check(ordinal);
}

CUresult device_count(int *count)
{
    *count = settings.devices;
    return CUDA_SUCCESS;
}

CUresult device_name(char *name, int length, CUdevice device)
{
    (void)snprintf(name, (size_t)length, "Fake GPU (simulated)");
    return device_check(device);
}

CUresult device_bus_id(char *id, int length, CUdevice device)
{
    (void)snprintf(id, (size_t)length, "0000:F%X:00.0", (unsigned)device);
    return device_check(device);
}

CUresult device_uuid(unsigned char uuid[16], CUdevice device)
{
    for (int i = 0; i < 16; i++)
        uuid[i] = (unsigned char)(i * 16 + device);
    return device_check(device);
}

static int default_attribute(unsigned attribute)
{
    enum {
        MULTIPROCESSOR_COUNT = 16,
        CAN_MAP_HOST_MEMORY = 19,
        COMPUTE_CAPABILITY_MAJOR = 75,
        MANAGED_MEMORY = 83,
        CONCURRENT_MANAGED_ACCESS = 89,
        VIRTUAL_MEMORY_MANAGEMENT = 102,
    };
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_MAX_PITCH:
        return MAX_PITCH;
    case COMPUTE_CAPABILITY_MAJOR:
        return 9;
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
    case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED:
    case MULTIPROCESSOR_COUNT:
    case CAN_MAP_HOST_MEMORY:
    case MANAGED_MEMORY:
    case CONCURRENT_MANAGED_ACCESS:
    case VIRTUAL_MEMORY_MANAGEMENT:
        return 1;
    default:
        return 0;
    }
}

CUresult device_attribute(int *value, unsigned attribute, CUdevice device)
{
    char number[16];
    (void)snprintf(number, sizeof(number), "%u", attribute);
    *value = default_attribute(attribute);
    settings_find(settings.attributes, number, value);
    return device_check(device);
}

CUresult device_total_memory(size_t *bytes, CUdevice device)
{
    *bytes = settings.memory;
    return device_check(device);
}

CUresult device_can_access_peer(int *can, CUdevice device, CUdevice peer)
{
    *can = device != peer;
    return device_check(device) ? ERROR_INVALID_DEVICE : device_check(peer);
}

bool device_charge(CUdevice device, size_t bytes)
{
    if (bytes > settings.memory - devices[device].used_bytes)
        return false;
    devices[device].used_bytes += bytes;
    return true;
}
