// Builds a text file into the program. A .mk file beside the source lists it as a prerequisite.
#pragma once

// Declares `name`, the contents of the file at `path` (from the project's root) and a NUL.
#define EMBED(name, path)                                                                          \
    __asm__(".pushsection .rodata\n" #name ":\n.incbin \"" path "\"\n.byte 0\n.popsection");       \
    extern __attribute__((visibility("hidden"))) const char(name)[]
