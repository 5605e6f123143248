/* The dynamic loader's functions, each as a tail jump to whatever its route picks. glibc finds the
 * caller by its return address. RTLD_NEXT, RTLD_DEFAULT, RUNPATH, $ORIGIN and the namespace all
 * depend on that, so no frame of ours may stay on the stack. */

/* Exports `name`, and gives it a second name for use inside the library. */
.macro BEGIN name, own_name
    .globl \name, \own_name
    .hidden \own_name
    .type \name, %function
    .p2align 4
\name:
\own_name:
    .cfi_startproc
#if defined(__x86_64__)
    endbr64
#else
    hint #34 /* bti c */
#endif
.endm

.macro END name
    .cfi_endproc
    .size \name, . - \name
.endm

/* The route gets the call's `count` arguments, two or three, and then the return address. */
.macro ROUTED name, count
    BEGIN \name, entry_\name
#if defined(__x86_64__)
    .irp register, rdi, rsi, rdx
    push %\register
    .cfi_adjust_cfa_offset 8
    .endr
    .if \count == 2
    mov 24(%rsp), %rdx
    .else
    mov 24(%rsp), %rcx
    .endif
    call \name\()_route
    .irp register, rdx, rsi, rdi
    pop %\register
    .cfi_adjust_cfa_offset -8
    .endr
    jmp *%rax
#elif defined(__aarch64__)
    stp x29, x30, [sp, #-48]!
    .cfi_def_cfa_offset 48
    .cfi_offset x29, -48
    .cfi_offset x30, -40
    mov x29, sp
    stp x0, x1, [sp, #16]
    str x2, [sp, #32]
    mov x\count, x30
    bl \name\()_route
    mov x16, x0
    ldp x0, x1, [sp, #16]
    ldr x2, [sp, #32]
    ldp x29, x30, [sp], #48
    .cfi_restore x29
    .cfi_restore x30
    .cfi_def_cfa_offset 0
    br x16
#else
#error "feedshim supports x86-64 and aarch64"
#endif
    END \name
.endm

    .text
    ROUTED dlsym, 2
    ROUTED dlopen, 2
    ROUTED dlmopen, 3

/* gprof's hook. The C library's start files make every object call it, if anything defines it, just
 * before its constructors. That is the one moment inside dlopen at which feedshim can act. A program
 * built for gprof has its own, which comes first. */
    BEGIN __gmon_start__, entry_gmon_start
#if defined(__x86_64__)
    jmp dlopen_constructors_due
#else
    b dlopen_constructors_due
#endif
    END __gmon_start__

    .section .note.GNU-stack, "", %progbits
