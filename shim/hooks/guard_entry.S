/* The guards' code. Each passes its index to guard_called, and then jumps to the driver's function
 * with every argument register and the stack as the caller left them: any parameters will do. */
#include "hooks/guard.h"

    .text
    .globl guard_entries
    .hidden guard_entries
    .type guard_entries, %function
    .balign GUARD_ENTRY_SIZE
guard_entries:
    .cfi_startproc
    .set index, 0
    .rept GUARD_COUNT
#if defined(__x86_64__)
    endbr64
    mov $index, %r11d
    jmp .Lcommon
#else
    hint #34 /* bti c */
    mov w9, #index
    b .Lcommon
#endif
    .balign GUARD_ENTRY_SIZE
    .set index, index + 1
    .endr

.Lcommon:
#if defined(__x86_64__)
    .irp register, rdi, rsi, rdx, rcx, r8, r9, rax
    push %\register
    .cfi_adjust_cfa_offset 8
    .endr
    sub $128, %rsp
    .cfi_adjust_cfa_offset 128
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movups %xmm\n, 16 * \n(%rsp)
    .endr
    mov %r11d, %edi
    call guard_called
    mov %rax, %r11
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movups 16 * \n(%rsp), %xmm\n
    .endr
    add $128, %rsp
    .cfi_adjust_cfa_offset -128
    .irp register, rax, r9, r8, rcx, rdx, rsi, rdi
    pop %\register
    .cfi_adjust_cfa_offset -8
    .endr
    jmp *%r11
#else
    stp x29, x30, [sp, #-224]!
    .cfi_def_cfa_offset 224
    .cfi_offset x29, -224
    .cfi_offset x30, -216
    mov x29, sp
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8
    str x\n, [sp, #(16 + 8 * \n)]
    .endr
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    str q\n, [sp, #(96 + 16 * \n)]
    .endr
    mov w0, w9
    bl guard_called
    mov x16, x0
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8
    ldr x\n, [sp, #(16 + 8 * \n)]
    .endr
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    ldr q\n, [sp, #(96 + 16 * \n)]
    .endr
    ldp x29, x30, [sp], #224
    .cfi_restore x29
    .cfi_restore x30
    .cfi_def_cfa_offset 0
    br x16
#endif
    .cfi_endproc
    .size guard_entries, . - guard_entries

    .section .note.GNU-stack, "", %progbits
