# A JIT that walks stacks, and uses SIGSEGV for null checks and for stopping its threads.
traced javac -d . "$INPUTS/Work.java"
traced java -Xmx64m Work "$LIBC"
