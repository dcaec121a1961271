# Linkers map their inputs. Each also takes the C library and the loader as data, so that any byte
# which it reads wrongly is in its output.
gcc -O2 -g -c "$INPUTS/primes.c"
for linker in bfd lld mold; do
    traced gcc -fuse-ld=$linker -o primes-$linker primes.o
    ./primes-$linker
done
for linker in bfd lld; do
    traced ld.$linker -m elf_x86_64 -z noexecstack -shared -o data-$linker.so primes.o "$LIBC" \
        -b binary "$LIBC" "$LOADER"
done
# mold takes no raw data, but copies a variable's bytes and the symbol versions from the library.
traced ld.mold -shared -o data-mold.so primes.o "$LIBC"
