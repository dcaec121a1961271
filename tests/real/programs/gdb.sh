# A debugger in the traced tree, with breakpoints in functions that the tracer probes too.
gcc -g -o primes "$INPUTS/primes.c"
cat >commands <<'COMMANDS'
set startup-with-shell off
set print address off
set print inferior-events off
set breakpoint pending on
break is_prime if n == 97
break printf
run
backtrace
next
finish
delete 1
continue
up
print count
continue
COMMANDS
traced gdb -q -nx -batch -x commands ./primes >"$SCRATCH/output"
sed -E 's/process [0-9]+/process N/' "$SCRATCH/output"
