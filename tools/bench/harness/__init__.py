"""Times the training scripts of `scripts/`, each variant in a process of its own.

Importing the frameworks takes longer than timing a script. So `rows` starts one `parent` for each
build of the library, which imports them and never touches CUDA, and has it fork a child for each
`Job`. feedshim reads its variables at cuInit, so in the child. There the script gets a `Trial`.
"""
