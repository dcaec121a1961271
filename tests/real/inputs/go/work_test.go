package work

import (
	"runtime"
	"testing"
)

func TestStacksMove(t *testing.T) {
	sums := make(chan int)
	for i := 0; i < 8; i++ {
		go func() { sums <- Sum(5000) + Abs(-1) }()
	}
	for i := 0; i < 8; i++ {
		runtime.GC()
		if sum := <-sums; sum != 12502501 {
			t.Fatal(sum)
		}
	}
}

func TestPanic(t *testing.T) {
	if _, err := Divide(1, 0); err == nil {
		t.Fatal("no error")
	}
}
