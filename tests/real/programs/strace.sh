# Another user of ptrace, which follows forks and execs as the tracer does.
gcc -O2 -g -o primes "$INPUTS/primes.c"
traced strace -f -qq -e trace=write,exit_group -e signal=none -o "$SCRATCH/calls" \
    sh -c './primes; ./primes; /bin/echo done; exit 3' || true
sed -E 's/^[0-9]+ +//; s/ +=/ =/' "$SCRATCH/calls"
