#include "stats/sites/python_frames.h"

#include <string.h>

#include "common/strbuf.h"
#include "common/text.h"
#include "python/stack.h"

#define DEEPEST_FRAME 512
#define TRIES 4
#define PATH_SIZE 512
#define LONGEST_FUNCTION_NAME 60 /* the rest of a report_NAME is for its file */
#define GENERATED_NAME_LENGTH 52
#define OWN_LAYER "<feedshim>"

/* A library's frame shows a task if its path has `folder`, and its name `function` (NULL: any). */
static const struct task_sign {
    const char *folder, *function;
    enum host_task task;
} task_signs[] = {
    {"/torch/_dynamo/convert_frame.py", NULL, TASK_COMPILATION},
    {"/torch/_inductor/compile_fx.py", "compile", TASK_COMPILATION},
    {"/torch/_inductor/runtime/triton_heuristics.py", "autotune_to_one", TASK_COMPILATION},
    {"/torch/jit/_recursive.py", "create_script_module", TASK_COMPILATION},
    {"/torch/utils/cpp_extension.py", "_jit_compile", TASK_COMPILATION},
    {"/triton/compiler/compiler.py", "compile", TASK_COMPILATION},
    {"/jax/_src/compiler.py", "compile", TASK_COMPILATION},
    {"/cupy/cuda/compiler.py", "compile", TASK_COMPILATION},
    {"/numba/core/compiler.py", NULL, TASK_COMPILATION},
    {"/torch/serialization.py", "save", TASK_CHECKPOINT},
    {"/torch/distributed/checkpoint/state_dict_saver.py", NULL, TASK_CHECKPOINT},
    {"/safetensors/", "save", TASK_CHECKPOINT},
    {"/transformers/", "save_pretrained", TASK_CHECKPOINT},
    {"/transformers/", "save_checkpoint", TASK_CHECKPOINT},
    {"lightning/", "save_checkpoint", TASK_CHECKPOINT},
    {"/deepspeed/", "save_checkpoint", TASK_CHECKPOINT},
    {"/accelerate/checkpointing.py", "save", TASK_CHECKPOINT},
    {"/torch/serialization.py", "load", TASK_LOADING},
    {"/torch/nn/modules/module.py", "load_state_dict", TASK_LOADING},
    {"/safetensors/", "load", TASK_LOADING},
    {"/transformers/", "from_pretrained", TASK_LOADING},
    {"/diffusers/", "from_pretrained", TASK_LOADING},
};

/* The latest thread that was seen to launch kernels from Python. */
static _Atomic pthread_t python_launcher;

struct walk {
    struct python_frame innermost; /* of a library; its `file` is 0 if there is none */
    struct python_frame users;     /* likewise */
    uintptr_t outermost;
    bool is_rooted; /* the walk ended where Python starts a thread */
    enum host_task task;
};

/* torch.compile names its generated files by a hash, in a folder that the user may choose. */
static bool is_generated(const char *file)
{
    const char *name = strrchr(file, '/');
    return name && name[1] == 'c' &&
           strspn(name + 1, "abcdefghijklmnopqrstuvwxyz234567") >= GENERATED_NAME_LENGTH;
}

/* A library's file as it is imported, such as "torch/serialization.py"; NULL for the user's. */
static const char *library_path(const char *file)
{
    static const char *const folders[] = {"/site-packages/", "/dist-packages/", "/lib/python3.",
                                          "/lib64/python3."};
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
        const char *folder = strstr(file, folders[i]);
        const char *slash = folder ? strchr(folder + strlen(folders[i]) - 1, '/') : NULL;
        if (slash)
            return slash + 1;
    }
    if (strstr(file, "<frozen ") || strstr(file, "<eval_with_key>") || strstr(file, OWN_LAYER))
        return file;
    return is_generated(file) ? basename(file) : NULL;
}

bool python_frames_is_library(const char *file)
{
    return library_path(file) != NULL;
}

static enum host_task task_of(const struct python_frame *frame, const char *file)
{
    report_NAME name = "";
    for (size_t i = 0; i < sizeof task_signs / sizeof *task_signs; i++) {
        const struct task_sign *sign = &task_signs[i];
        if (!strstr(file, sign->folder))
            continue;
        if (!sign->function || ((name[0] || stack_read_text(frame->name, name, sizeof name)) &&
                                strstr(name, sign->function)))
            return sign->task;
    }
    return TASK_NONE;
}

/* From the innermost frame out to the user's. False if the stack changed under the walk. */
static bool walk_stack(uintptr_t address, struct walk *walk, char *file)
{
    *walk = (struct walk){.task = TASK_NONE};
    uintptr_t file_read = 0;
    struct python_frame frame;
    for (int depth = 0; address && depth < DEEPEST_FRAME; depth++, address = frame.caller) {
        if (!stack_read_frame(address, &frame))
            return false;
        walk->outermost = address;
        if (!frame.file)
            continue;
        if (frame.file != file_read && !stack_read_text(frame.file, file, PATH_SIZE))
            return false;
        /* One of 3.12's helper frames, on a C stack that has been partly overwritten. */
        if (strcmp(file, "<shim>") == 0)
            return false;
        file_read = frame.file;
        walk->is_rooted = strcmp(basename(file), "threading.py") == 0;
        if (!library_path(file)) {
            walk->users = frame;
            break;
        }
        if (!walk->innermost.file && !strstr(file, OWN_LAYER))
            walk->innermost = frame;
        if (walk->task == TASK_NONE)
            walk->task = task_of(&frame, file);
    }
    return true;
}

static bool name_line(const struct python_frame *frame, struct place *place, char *file)
{
    if (!stack_read_text(frame->file, file, PATH_SIZE))
        return false;
    text_set(place->line, sizeof place->line - sizeof ":-2147483647", file);
    size_t length = strlen(place->line);
    struct strbuf out = strbuf_start(place->line + length, sizeof place->line - length);
    strbuf_print(&out, ":%d", stack_read_line(frame));
    return true;
}

static bool name_function(const struct python_frame *frame, struct place *place, char *file)
{
    char whole_name[REPORT_WHERE_SIZE];
    if (!stack_read_text(frame->file, file, PATH_SIZE) || !library_path(file) ||
        !stack_read_text(frame->name, whole_name, sizeof whole_name))
        return false;
    char name[LONGEST_FUNCTION_NAME + 1];
    text_set(name, sizeof name, whole_name);
    text_set(place->library, sizeof place->library, file);
    report_NAME path;
    text_set(path, sizeof path - strlen(name) - strlen(" ()"), library_path(file));
    struct strbuf out = strbuf_start(place->function, sizeof place->function);
    strbuf_print(&out, "%s (%s)", name, path);
    return true;
}

/* A thread that Python did not start, such as autograd's, runs at most a library's callbacks. It
 * works for a thread that waits in the user's code, and that one has the line. */
static bool walk_thread(const struct program_thread *thread, struct walk *walk, char *file)
{
    pthread_t handle = relaxed_load(&thread->handle);
    uintptr_t stack =
        handle ? stack_of_thread(handle) : stack_of_new_thread(relaxed_load(&thread->tid));
    if (!walk_stack(stack, walk, file))
        return false;
    if ((walk->users.file || walk->is_rooted) && relaxed_load(&thread->devices))
        relaxed_store(&python_launcher, handle);
    if (walk->users.file || walk->is_rooted)
        return true;

    struct walk own = *walk;
    pthread_t launcher = relaxed_load(&python_launcher);
    stack = launcher ? stack_of_thread(launcher) : 0;
    if (!walk_stack(stack ? stack : stack_of_main_thread(), walk, file))
        return false;
    if (own.innermost.file) {
        walk->innermost = own.innermost;
        walk->task = own.task;
    }
    return true;
}

bool python_frames_locate(const struct program_thread *thread, struct place *place)
{
    char file[PATH_SIZE];
    uintptr_t outermost = 0;
    for (int try = 0; try < TRIES; try++) {
        struct walk walk;
        if (!walk_thread(thread, &walk, file))
            continue;
        /* An installed program has no frame of the user's, and its innermost is the line. But a
         * frame that has just returned also ends a walk early, so a second one has to agree. */
        if (!walk.users.file && (!walk.innermost.file || walk.outermost != outermost)) {
            outermost = walk.outermost;
            continue;
        }
        *place = (struct place){.task = walk.task};
        if (name_line(walk.users.file ? &walk.users : &walk.innermost, place, file) &&
            (!walk.innermost.file || name_function(&walk.innermost, place, file)))
            return true;
    }
    return false;
}
