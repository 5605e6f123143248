#include "python/stack.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

#include "common/numbers.h"
#include "common/safe_read.h"
#include "python/interpreter.h"
#include "python/line_table.h"

/* A list that changes while it is read may seem to have no end. */
#define MOST_THREADS 2048
#define STRING_BYTES 40
#define REFERENCE_TAGS ((uintptr_t)3)
#define STRING_IS_COMPACT 0x20
#define STRING_IS_ASCII 0x40
#define CHARACTERS_PER_READ 64

/* Constant after stack_start. */
static const struct python_layout *layout;
static uintptr_t interpreter, code_type, string_type;
static uintptr_t runtime, runtime_size;

static uintptr_t word_at(const unsigned char *bytes, size_t offset)
{
    uintptr_t word;
    memcpy(&word, bytes + offset, sizeof word);
    return word;
}

static int int_at(const unsigned char *bytes, size_t offset)
{
    int value;
    memcpy(&value, bytes + offset, sizeof value);
    return value;
}

bool stack_start(void)
{
    layout = interpreter_layout();
    interpreter = (uintptr_t)python.PyInterpreterState_Main();
    code_type = (uintptr_t)dlsym(RTLD_DEFAULT, "PyCode_Type");
    string_type = (uintptr_t)dlsym(RTLD_DEFAULT, "PyUnicode_Type");
    void *address = dlsym(RTLD_DEFAULT, "_PyRuntime");
    Dl_info module;
    const Elf64_Sym *symbol = NULL;
    if (address && dladdr1(address, &module, (void **)&symbol, RTLD_DL_SYMENT) && symbol) {
        runtime = (uintptr_t)address;
        runtime_size = symbol->st_size;
    }
    dlerror();
    return layout && code_type && string_type &&
           safe_read_word(interpreter + layout->interpreter.threads);
}

static uintptr_t innermost_frame(const unsigned char *thread)
{
    uintptr_t frame = word_at(thread, layout->thread.frame);
    /* These two versions reach it through a _PyCFrame. */
    if (frame && (layout->minor == 11 || layout->minor == 12))
        return safe_read_word(frame + (layout->minor == 11 ? sizeof frame : 0));
    bool is_base = layout->thread.base_frame && frame == word_at(thread, layout->thread.base_frame);
    return is_base ? 0 : frame;
}

/* The list has the newest thread first, and so the main thread last. */
static uintptr_t find_thread(size_t member, uintptr_t value)
{
    unsigned char thread[PYTHON_THREAD_BYTES];
    uintptr_t next = safe_read_word(interpreter + layout->interpreter.threads);
    for (int i = 0; next && i < MOST_THREADS && safe_read(thread, next, sizeof thread); i++) {
        if (!member || word_at(thread, member) == value)
            return innermost_frame(thread);
        next = word_at(thread, PYTHON_THREAD_NEXT);
    }
    return 0;
}

uintptr_t stack_of_thread(pthread_t handle)
{
    return find_thread(layout->thread.handle, handle);
}

uintptr_t stack_of_new_thread(pid_t tid)
{
    return find_thread(layout->thread.tid, (uintptr_t)tid);
}

uintptr_t stack_of_main_thread(void)
{
    return find_thread(PYTHON_THREAD_NEXT, 0);
}

bool stack_read_frame(uintptr_t address, struct python_frame *frame)
{
    unsigned char bytes[PYTHON_FRAME_BYTES];
    unsigned char code[PYTHON_CODE_BYTES];
    /* No more than is needed: a frame may lie at the very end of its mapping. */
    size_t size = max_u64(layout->frame.instruction + sizeof(uintptr_t), layout->frame.owner + 1U);
    if (!safe_read(bytes, address, size))
        return false;
    *frame = (struct python_frame){.caller = word_at(bytes, layout->frame.caller)};
    if (layout->frame.owner && bytes[layout->frame.owner] >= PYTHON_FIRST_HELPER_OWNER)
        return frame->caller != address;

    uintptr_t code_address = word_at(bytes, layout->frame.code) & ~REFERENCE_TAGS;
    if (!safe_read(code, code_address, sizeof code) ||
        word_at(code, PYTHON_OBJECT_TYPE) != code_type)
        return false;
    frame->first_line = int_at(code, layout->code.first_line);
    frame->file = frame->first_line ? word_at(code, layout->code.file) : 0;
    frame->name = word_at(code, layout->code.name);
    frame->lines = word_at(code, layout->code.lines);
    if (layout->code.instructions)
        frame->offset = (intptr_t)(word_at(bytes, layout->frame.instruction) - code_address -
                                   layout->code.instructions);
    else
        frame->offset =
            (intptr_t)int_at(bytes, layout->frame.instruction) * (layout->minor == 9 ? 1 : 2);
    return true;
}

/* Writes `character` in UTF-8 so that it ends at `end`, and returns its start. */
static char *put_before(char *end, uint32_t character)
{
    /* Python keeps a path's undecodable bytes as these surrogates. */
    if (character < 0x80 || (character >= 0xdc80 && character <= 0xdcff)) {
        *--end = (char)character;
        return end;
    }
    unsigned following = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
    for (unsigned i = 0; i < following; i++, character >>= 6)
        *--end = (char)(0x80 | (character & 0x3f));
    *--end = (char)(0xff80 >> following | character);
    return end;
}

/* Works backwards, since the end of a path says the most. */
static bool read_wide_text(uintptr_t data, size_t length, size_t width, char *text, size_t size)
{
    unsigned char bytes[CHARACTERS_PER_READ * sizeof(uint32_t)];
    char *start = text + size - 1;
    *start = '\0';
    while (length && start - text >= 4) {
        size_t count = min_u64(length, CHARACTERS_PER_READ);
        length -= count;
        if (!safe_read(bytes, data + length * width, count * width))
            return false;
        while (count-- && start - text >= 4) {
            uint32_t character = 0;
            memcpy(&character, bytes + count * width, width);
            start = put_before(start, character);
        }
    }
    memmove(text, start, strlen(start) + 1);
    return true;
}

bool stack_read_text(uintptr_t string, char *text, size_t size)
{
    unsigned char head[STRING_BYTES];
    if (!safe_read(head, string, sizeof head) || word_at(head, PYTHON_OBJECT_TYPE) != string_type)
        return false;
    size_t length = word_at(head, PYTHON_OBJECT_LENGTH);
    unsigned state = head[PYTHON_STRING_STATE];
    size_t width = state >> 2 & 7;
    if (!(state & STRING_IS_COMPACT) || !width || width > sizeof(uint32_t))
        return false;
    if (!(state & STRING_IS_ASCII))
        return read_wide_text(string + layout->string.other, length, width, text, size);
    size_t kept = min_u64(length, size - 1);
    text[kept] = '\0';
    return safe_read(text, string + layout->string.ascii + length - kept, kept);
}

int stack_read_line(const struct python_frame *frame)
{
    uintptr_t size = safe_read_word(frame->lines + PYTHON_OBJECT_LENGTH);
    return (int)(frame->first_line + line_table_find(layout->minor,
                                                     frame->lines + PYTHON_BYTES_DATA, size,
                                                     frame->offset));
}

bool stack_is_collecting(void)
{
    int collecting;
    return safe_read(&collecting, interpreter + layout->interpreter.collecting,
                     sizeof collecting) &&
           collecting == 1;
}

/* The GIL's mutexes and condition variables are the only ones that _PyRuntime holds by value. */
bool stack_is_gil(uintptr_t futex)
{
    return futex - runtime < runtime_size;
}
