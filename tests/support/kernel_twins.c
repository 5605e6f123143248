/* The kernels of kernels.ptx in C, for the fake driver. */
#include <string.h>

#include "kernel_table.h"

static uint64_t argument(const struct fakecuda_launch *launch, size_t index)
{
    uint64_t value;
    memcpy(&value, launch->arguments[index], sizeof value);
    return value;
}

static enum fakecuda_step spin_for(struct fakecuda_launch *launch, uint64_t ns)
{
    if (launch->elapsed_ns >= ns)
        return FAKECUDA_DONE;
    launch->resume_ns = ns;
    return FAKECUDA_AGAIN;
}

/* For kernels whose first parameters are (to, from, bytes). */
static enum fakecuda_step add_bytes(const struct fakecuda_launch *launch, uint8_t addend)
{
    size_t bytes = argument(launch, 2);
    if (bytes == 0)
        return FAKECUDA_DONE;
    uint8_t *to = launch->memory(argument(launch, 0), bytes);
    const uint8_t *from = launch->memory(argument(launch, 1), bytes);
    if (!to || !from)
        return FAKECUDA_FAULT;
    if (addend == 0) {
        memmove(to, from, bytes);
        return FAKECUDA_DONE;
    }
    for (size_t i = 0; i < bytes; i++)
        to[i] = (uint8_t)(from[i] + addend);
    return FAKECUDA_DONE;
}

static enum fakecuda_step empty(struct fakecuda_launch *launch)
{
    (void)launch;
    return FAKECUDA_DONE;
}

static enum fakecuda_step spin(struct fakecuda_launch *launch)
{
    return spin_for(launch, argument(launch, 0));
}

static enum fakecuda_step wait_flag(struct fakecuda_launch *launch)
{
    struct kernel_flag *flag = launch->memory(argument(launch, 0), sizeof *flag);
    if (!flag)
        return FAKECUDA_FAULT;
    if (atomic_load(&flag->raised))
        return FAKECUDA_DONE;
    if (launch->elapsed_ns < argument(launch, 1))
        return FAKECUDA_AGAIN;
    atomic_store(&flag->timed_out, 1);
    return FAKECUDA_DONE;
}

static enum fakecuda_step fill(struct fakecuda_launch *launch)
{
    size_t bytes = argument(launch, 1);
    if (bytes == 0)
        return FAKECUDA_DONE;
    void *to = launch->memory(argument(launch, 0), bytes);
    if (!to)
        return FAKECUDA_FAULT;
    pattern_fill(to, bytes, argument(launch, 2));
    return FAKECUDA_DONE;
}

static enum fakecuda_step transform(struct fakecuda_launch *launch)
{
    return add_bytes(launch, (uint8_t)argument(launch, 3));
}

static enum fakecuda_step delayed_read(struct fakecuda_launch *launch)
{
    if (spin_for(launch, argument(launch, 3)) == FAKECUDA_AGAIN)
        return FAKECUDA_AGAIN;
    return add_bytes(launch, 0);
}

static enum fakecuda_step checksum(struct fakecuda_launch *launch)
{
    size_t bytes = argument(launch, 2);
    if (bytes == 0)
        return FAKECUDA_DONE;
    uint64_t *sum = launch->memory(argument(launch, 0), sizeof *sum);
    const void *from = launch->memory(argument(launch, 1), bytes);
    if (!sum || !from)
        return FAKECUDA_FAULT;
    *sum += pattern_checksum(from, bytes);
    return FAKECUDA_DONE;
}

static enum fakecuda_step fault(struct fakecuda_launch *launch)
{
    (void)launch;
    return FAKECUDA_FAULT;
}

const struct kernel_definition kernel_table[KERNEL_COUNT] = {
    [KERNEL_EMPTY] = {"support_empty", 0, false, empty},
    [KERNEL_SPIN] = {"support_spin", 1, false, spin},
    [KERNEL_WAIT_FLAG] = {"support_wait_flag", 2, false, wait_flag},
    [KERNEL_FILL] = {"support_fill", 3, true, fill},
    [KERNEL_TRANSFORM] = {"support_transform", 4, true, transform},
    [KERNEL_DELAYED_READ] = {"support_delayed_read", 4, true, delayed_read},
    [KERNEL_CHECKSUM] = {"support_checksum", 3, true, checksum},
    [KERNEL_FAULT] = {"support_fault", 0, false, fault},
};
