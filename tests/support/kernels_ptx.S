/* kernels.ptx as the C string kernels_ptx. */
    .section .rodata
    .globl kernels_ptx
    .hidden kernels_ptx
kernels_ptx:
    .incbin "tests/support/kernels.ptx"
    .byte 0

    .section .note.GNU-stack, "", %progbits
