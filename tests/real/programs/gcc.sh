# A parallel build: make, the compiler's driver, cc1, as, collect2 and ld.
cp "$INPUTS/primes.c" .
for part in 1 2 3 4; do echo "long part$part(long n) { return n * $part; }" >part$part.c; done
echo 'primes: primes.o part1.o part2.o part3.o part4.o' >Makefile
traced make -s -j2 CC=gcc CFLAGS='-O2 -g'
./primes
traced gcc -O2 -S primes.c
echo 'int broken(void) { return missing; }' >broken.c
traced gcc -c broken.c || true
