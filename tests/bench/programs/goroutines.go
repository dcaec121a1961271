// goroutines COUNT: parks COUNT goroutines, at ten depths, and says when they are.
package main

import (
	"fmt"
	"os"
	"strconv"
	"sync"
	"time"
)

var never = make(chan int)
var started sync.WaitGroup

//go:noinline
func descend(depth int) {
	if depth == 0 {
		started.Done()
		<-never
	}
	descend(depth - 1)
}

func main() {
	count, _ := strconv.Atoi(os.Args[1])
	started.Add(count)
	for i := 0; i < count; i++ {
		go descend(i % 10)
	}
	started.Wait()
	fmt.Println("parked")
	time.Sleep(time.Hour)
}
