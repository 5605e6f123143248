#include "stats/records/rank.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "common/ranks.h"
#include "common/topology.h"
#include "python/interpreter.h"

static atomic_int rank = -1;
static atomic_bool is_settled;
static atomic_int spawn_index = -1;
static atomic_uint spawn_count;

void rank_read_variables(void)
{
    if (is_settled)
        return;
    rank = spawn_index < 0 ? ranks_own() : ranks_of_spawned((unsigned)spawn_index, spawn_count);
    /* Lightning takes WORLD_SIZE away again when training ends. */
    is_settled = getenv("RANK") || (getenv("LOCAL_RANK") && getenv("WORLD_SIZE"));
}

/* These read plain attributes and call only PyTorch's C++, so that no bytecode runs in which a
 * signal handler, a debugger or torch.compile could act. Each takes NULL, and releases `object`. */
static void *attribute(void *object, const char *name)
{
    void *value = object ? python.PyObject_GetAttrString(object, name) : NULL;
    python.Py_DecRef(object);
    python.PyErr_Clear();
    return value;
}

static void *global(const char *module_name, const char *name)
{
    void *module = python.PyDict_GetItemString(python.PyImport_GetModuleDict(), module_name);
    /* Through the dictionary, so that a missing name does not reach the module's __getattr__. */
    void *globals = attribute(module ? python.Py_BuildValue("O", module) : NULL, "__dict__");
    void *value = globals ? python.PyDict_GetItemString(globals, name) : NULL;
    python.Py_DecRef(globals);
    return value ? python.Py_BuildValue("O", value) : NULL;
}

/* Calls `method` with these arguments, which it releases too. -1 unless that gives a number. */
static int call_for_number(void *method, void *arguments)
{
    void *result = method && arguments ? python.PyObject_Call(method, arguments, NULL) : NULL;
    long number = result ? python.PyLong_AsLong(result) : -1;
    python.PyErr_Clear();
    python.Py_DecRef(result);
    python.Py_DecRef(arguments);
    python.Py_DecRef(method);
    return number >= 0 && number <= INT_MAX ? (int)number : -1;
}

static int ask_default_group(const char *method)
{
    void *group = attribute(global("torch.distributed.distributed_c10d", "_world"), "_default_pg");
    return call_for_number(attribute(group, method), python.Py_BuildValue("()"));
}

static void *of_this_process(const char *name)
{
    return attribute(global("multiprocessing.process", "_current_process"), name);
}

/* spawn starts each child as _wrap(function, index, ...). */
static int find_spawn_index(void)
{
    void *wrap = global("torch.multiprocessing.spawn", "_wrap");
    void *target = wrap ? of_this_process("_target") : NULL;
    bool is_spawned = target && target == wrap;
    python.Py_DecRef(target);
    python.Py_DecRef(wrap);
    return is_spawned ? call_for_number(attribute(of_this_process("_args"), "__getitem__"),
                                        python.Py_BuildValue("(i)", 1))
                      : -1;
}

static void ask_python(void)
{
    int in_group = ask_default_group("size") > 1 ? ask_default_group("rank") : -1;
    int index = find_spawn_index();
    if (in_group >= 0) {
        is_settled = true;
        rank = in_group;
    } else if (index >= 0) {
        spawn_count = topology_spawned("");
        spawn_index = index;
        is_settled = false;
        rank_read_variables();
    }
}

void rank_ask_python(void)
{
    static struct interpreter_call call = {.run = ask_python};
    interpreter_request(&call);
}

int rank_get(void)
{
    return rank;
}
