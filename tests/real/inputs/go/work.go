package work

// #include <stdlib.h>
import "C"

// Sum recurses, so that its goroutine's stack grows and moves.
func Sum(n int) int {
	if n == 0 {
		return 0
	}
	return n + Sum(n-1)
}

// Divide turns the panic of a division by zero into an error.
func Divide(a, b int) (quotient int, err error) {
	defer func() { err, _ = recover().(error) }()
	return a / b, nil
}

// Abs calls the C library.
func Abs(n int) int {
	return int(C.labs(C.long(n)))
}
