// maps COUNT: calls a function COUNT times with a map of 100 entries.
package main

import (
	"fmt"
	"os"
	"strconv"
	"time"
)

//go:noinline
func count(m map[string]int) int { return len(m) }

func main() {
	m := map[string]int{}
	for i := 0; i < 100; i++ {
		m[fmt.Sprint("key ", i)] = i
	}
	calls, _ := strconv.Atoi(os.Args[1])
	start := time.Now()
	for i := 0; i < calls; i++ {
		count(m)
	}
	fmt.Fprintf(os.Stderr, "ns a call: %.1f\n", float64(time.Since(start))/float64(calls))
}
