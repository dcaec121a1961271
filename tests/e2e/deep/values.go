// Before each call of a t* function, prints its argument as JSON, found by reflection. Before each
// call of fail, prints the error's own text. An "unordered" array may come in any order.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand"
	"net"
	"net/url"
	"os"
	"os/exec"
	"reflect"
	"strconv"
	"syscall"
)

func plain(v reflect.Value) any {
	switch kind := v.Kind(); {
	case kind == reflect.Pointer || kind == reflect.Interface:
		if v.IsNil() {
			return nil
		}
		return plain(v.Elem())
	case kind == reflect.Struct:
		fields := map[string]any{}
		for i := 0; i < v.NumField(); i++ {
			fields[v.Type().Field(i).Name] = plain(v.Field(i))
		}
		return fields
	case kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		return string(v.Bytes())
	case kind == reflect.Slice || kind == reflect.Array:
		items := []any{}
		for i := 0; i < v.Len(); i++ {
			items = append(items, plain(v.Index(i)))
		}
		return items
	case kind == reflect.Map:
		if v.IsNil() {
			return nil
		}
		members, pairs := map[string]any{}, []any{}
		for at := v.MapRange(); at.Next(); {
			members[fmt.Sprint(plain(at.Key()))] = plain(at.Value())
			pairs = append(pairs, []any{plain(at.Key()), plain(at.Value())})
		}
		if key := reflect.Zero(v.Type().Key()); key.Kind() == reflect.String || key.CanInt() || key.CanUint() {
			return members
		}
		return map[string]any{"unordered": pairs}
	case kind == reflect.String:
		return v.String()
	case kind == reflect.Bool:
		return v.Bool()
	case v.CanInt():
		return v.Int()
	case v.CanUint():
		return v.Uint()
	}
	return v.Float()
}

// Gives it a random value, whose maps and slices have up to `size` entries.
func fill(v reflect.Value, size int) {
	switch kind := v.Kind(); {
	case kind == reflect.Pointer && rand.Intn(5) > 0:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), size)
	case kind == reflect.Interface:
		held := []any{0, "", 1.5, true, Point{}, &Point{}, []any{}, map[string]any{}, Boxed{}, [1]*int{}}
		value := reflect.New(reflect.TypeOf(held[rand.Intn(len(held))])).Elem()
		if fill(value, size/2); size > 0 {
			v.Set(value)
		}
	case kind == reflect.Struct:
		for i := 0; i < v.NumField(); i++ {
			fill(v.Field(i), size)
		}
	case kind == reflect.Slice || kind == reflect.Array:
		if kind == reflect.Slice {
			v.Set(reflect.MakeSlice(v.Type(), size, size))
		}
		for i := 0; i < v.Len(); i++ {
			fill(v.Index(i), rand.Intn(4)%(size+1))
		}
	case kind == reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for i := 0; i < size; i++ {
			key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
			fill(key, 1)
			fill(value, rand.Intn(4)%(size+1))
			if v.SetMapIndex(key, value); rand.Intn(6) == 0 {
				v.SetMapIndex(key, reflect.Value{})
			}
		}
	case kind == reflect.String:
		v.SetString(strconv.FormatInt(rand.Int63()>>rand.Intn(60), 36) + "é"[:2*rand.Intn(2)])
	case kind == reflect.Bool:
		v.SetBool(rand.Intn(2) == 0)
	case kind == reflect.Uint8:
		v.SetUint(uint64('A' + rand.Intn(58)))
	case v.CanInt():
		v.SetInt(int64(rand.Uint64()))
	case v.CanFloat():
		v.SetFloat(float64(rand.Intn(1000)) / 8)
	}
}

type Point struct {
	X    int16
	Name string
}
type Large struct{ Words [17]int64 }
type Boxed struct{ Only *Point }
type Holder struct {
	Counts map[uint8]int32
	Items  []*Point
	Number *int
	Any    any
}
type Header map[string][]string

var sink any

func say(value any) { json.NewEncoder(os.Stdout).Encode(value) }

//go:noinline
func tAny(v any) { sink = v }

//go:noinline
func tCounts(v map[string]int) { sink = v }

//go:noinline
func tPoints(v map[int32]*Point) { sink = v }

//go:noinline
func tLarge(v map[Large]Large) { sink = v }

//go:noinline
func tLargePointers(v map[int]*Large) { sink = v }

//go:noinline
func tSet(v map[Point]struct{}) { sink = v }

//go:noinline
func tHeader(v Header) { sink = v }

//go:noinline
func tDocument(v map[string]any) { sink = v }

//go:noinline
func tHolder(v *Holder) { sink = v }

// Passes each value under its own type, and then in an interface. With the old buckets, 53, 105 and
// 209 entries are just past where a map begins to grow. 2000 need several Swiss tables.
func try[T any](traced func(T), sizes ...int) {
	for _, size := range append(sizes, -1, 0, 1, 8, 9, 30) {
		var value T
		if size >= 0 {
			fill(reflect.ValueOf(&value).Elem(), size)
		}
		say(plain(reflect.ValueOf(&value)))
		traced(value)
		say(plain(reflect.ValueOf(&value)))
		tAny(value)
	}
}

//go:noinline
func fail(n int, err error) (int, error) { return n, err }

// Go 1.20 and later add to these.
var moreErrors []error

func errorsOfTheLibrary() []error {
	_, missing := os.Open("/no/such")
	_, number := strconv.Atoi("1\t\"x\"é\xff")
	_, address := net.Dial("tcp", "no port")
	_, link := url.Parse("http://a b")
	_, program := exec.LookPath("no-such-program")
	v4, v6 := &net.TCPAddr{IP: net.IPv4(10, 0, 0, 1), Port: 80}, &net.UDPAddr{IP: net.ParseIP("fe80::1"), Zone: "lo"}
	all := []error{
		errors.New("plain"), errors.New(""), io.EOF, missing, number, address, link, program,
		fmt.Errorf("load: %w", fmt.Errorf("in %d: %w", 3, missing)), os.Rename("/no/a", "/no/b"),
		context.Canceled, context.DeadlineExceeded, os.ErrDeadlineExceeded, net.ErrClosed,
		&net.OpError{Op: "dial", Net: "tcp", Addr: v4, Err: os.NewSyscallError("connect", syscall.ECONNREFUSED)},
		&net.OpError{Op: "read", Source: v6, Addr: &net.TCPAddr{Port: 1}, Err: io.EOF},
		&net.OpError{Op: "write", Net: "unix", Source: &net.UnixAddr{Name: "/s"}, Err: missing},
		&url.Error{Op: "Get", URL: "/x", Err: &net.OpError{Op: "dial", Err: &net.DNSError{Err: "no", Name: "n", Server: "s"}}},
		json.Unmarshal([]byte("{,"), &sink),
	}
	for number := syscall.Errno(0); number < 140; number++ {
		// Older versions of Go call this one a "stale NFS file handle".
		if number != syscall.ESTALE {
			all = append(all, number)
		}
	}
	return append(all, moreErrors...)
}

func main() {
	rand.Seed(1)
	try(tCounts, 63, 64, 65, 66, 125, 130, 250, 255, 2400)
	growing := map[string]int{}
	for i := 0; i < 110; i++ {
		growing[strconv.Itoa(i)] = i
		say(growing)
		tCounts(growing)
	}
	try(tPoints, 200)
	try(tLarge)
	try(tLargePointers)
	try(tSet)
	try(tHeader)
	try(tDocument)
	try(tHolder)
	for _, err := range errorsOfTheLibrary() {
		say(err.Error())
		fail(1, err)
	}
	say(nil)
	fail(2, nil)
}
