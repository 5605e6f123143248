/* Embeds the layer's Python, in the form that bridge.c describes. The Makefile lists the files in
 * DATALOADER_FILES. */
    .section .rodata
    .globl dataloader_sources
    .hidden dataloader_sources
dataloader_sources:
    .irp path, DATALOADER_FILES
    .asciz "\path"
    .incbin "shim/dataloader/\path"
    .byte 0
    .endr
    .byte 0

    .section .note.GNU-stack, "", %progbits
