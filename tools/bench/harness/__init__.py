"""Times the scripts of `scripts/`, each variant in a process of its own.

Importing the frameworks takes longer than timing a script. So `runner` starts one `parent` for each
framework and build of the library, which imports and never touches CUDA, and has it fork a child
for each `Job`. feedshim reads its variables at cuInit, so in the child. There the script gets a
`Trial`.
"""
