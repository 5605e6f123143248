/* Where a GPU sits: its NUMA node and its PCIe link. */
#include <limits.h>
#include <string.h>

#include "common/sysfs.h"
#include "common/text.h"
#include "common/topology.h"
#include "common/units.h"

#define ATTRIBUTE_SIZE 64
#define LIST_SIZE 4096

/* The driver writes bus ids in upper case, and some versions with a domain of eight digits. */
static void read_attribute(const char *root, const char *bus_id, const char *attribute,
                           char text[ATTRIBUTE_SIZE])
{
    while (*bus_id == '0' && strcspn(bus_id, ":") > 4)
        bus_id++;
    char name[32] = {0};
    for (size_t i = 0; bus_id[i] && i + 1 < sizeof name; i++)
        name[i] = (char)text_lower(bus_id[i]);
    sysfs_read(text, ATTRIBUTE_SIZE, "%s/sys/bus/pci/devices/%s/%s", root, name, attribute);
}

/* The attribute's leading whole number; -1 if it has none. */
static int read_number(const char *root, const char *bus_id, const char *attribute)
{
    char text[ATTRIBUTE_SIZE];
    read_attribute(root, bus_id, attribute, text);
    const char *cursor = text;
    uint64_t number;
    return units_read_digits(&cursor, &number) && number <= INT_MAX ? (int)number : -1;
}

int topology_gpu_node(const char *root, const char *pci_bus_id)
{
    char nodes[LIST_SIZE];
    sysfs_read(nodes, sizeof nodes, "%s/sys/devices/system/node/online", root);
    return sysfs_parse_list(nodes, NULL) == 1 ? -1 : read_number(root, pci_bus_id, "numa_node");
}

bool topology_node_cpus(const char *root, int node, cpu_set_t *cpus)
{
    char list[LIST_SIZE];
    sysfs_read(list, sizeof list, "%s/sys/devices/system/node/node%d/cpulist", root, node);
    return sysfs_parse_list(list, cpus) > 0 && CPU_COUNT(cpus) > 0;
}

/* Bytes a second that one lane carries after line coding. `speed` is whole GT/s: 2 for 2.5. */
static double lane_rate(int speed)
{
    if (speed < 8)
        return (speed == 2 ? 2.5 : speed) * 1e9 / 10;
    return speed * 1e9 / 8 * (speed < 64 ? 128.0 / 130 : 242.0 / 256);
}

double topology_link_rate(const char *root, const char *pci_bus_id)
{
    /* An idle GPU slows its link, so use the lower of the GPU's and the bridge's maximum speeds.
     * A virtual machine's bridge may claim less than the current speed, which then counts. */
    int speed = read_number(root, pci_bus_id, "max_link_speed");
    int bridge_speed = read_number(root, pci_bus_id, "../max_link_speed");
    int current_speed = read_number(root, pci_bus_id, "current_link_speed");
    if (bridge_speed > 0 && bridge_speed < speed)
        speed = bridge_speed;
    if (current_speed > speed)
        speed = current_speed;

    int lanes = read_number(root, pci_bus_id, "current_link_width");
    return speed > 0 && lanes > 0 && lanes <= 32 ? lane_rate(speed) * lanes : 0;
}
