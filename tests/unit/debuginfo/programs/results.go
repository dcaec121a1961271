package main

//go:noinline
func divide(text string, apply func(int) int) (quotient int, err error) {
	return apply(len(text)), nil
}

//go:noinline
func deferring() (string, int) {
	defer func() {}()
	return "x", 1
}

func main() {
	deferring()
	divide("12", func(n int) int { return n })
}
