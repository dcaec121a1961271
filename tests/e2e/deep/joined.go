//go:build go1.20

package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
)

func init() {
	both := errors.Join(io.EOF, &os.PathError{Op: "read", Path: "p", Err: syscall.EIO})
	moreErrors = []error{both, errors.Join(both, errors.New("third")), fmt.Errorf("%w, %w", both, io.EOF)}
}
