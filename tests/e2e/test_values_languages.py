"""Arguments and results of Rust and Go functions, and those of C++ that differ by library."""

import pytest
from harness import Workspace
from test_values import seen
from toolchains import newest

pytestmark = pytest.mark.bpf

SPANS_AND_STRINGS = r"""
#include <span>
#include <string>
#include <vector>
#define TRACED extern "C" __attribute__((noinline))
struct Entry { int id; std::string name; };
#define KEEP(x) asm volatile("" : : "r"(&x) : "memory")
TRACED void t_spans(std::span<int> all, std::span<int, 2> two, std::span<const char> text,
                    std::span<int> none, const std::span<std::string, 1> &names) {
    KEEP(all); KEEP(two); KEEP(text); KEEP(none); KEEP(names);
}
TRACED void t_strings(std::string copy, const std::string &empty, const Entry *entry,
                      const std::vector<std::string> &words) {
    KEEP(copy); KEEP(empty); KEEP(*entry); KEEP(words);
}
int main() {
    int numbers[] = {1, 2, 3};
    std::string names[] = {"ann"};
    t_spans(numbers, std::span(numbers).last<2>(), {"abc", 2}, {}, names);
    Entry entry = {7, std::string(40, 'x')};
    t_strings(std::string("a\0b", 3), "", &entry, {"to", "be"});
}
"""
OLD_ABI = "-D_GLIBCXX_USE_CXX11_ABI=0"


@pytest.mark.parametrize("compiler", [f"g++ -O2 {OLD_ABI}", f"clang++ {OLD_ABI}",
                                      "clang++ -O2 -stdlib=libc++", "new"])
def test_cxx_spans_and_strings(work: Workspace, compiler: str) -> None:
    compiler = f"{newest('g++')} -O2" if compiler == "new" else compiler
    program = work.build(SPANS_AND_STRINGS, f"{compiler} -g -std=c++20", "main.cc")
    assert [arguments for _, arguments, _ in seen(work.record("-f", "t_*", "--", program))] == [
        {"all": [1, 2, 3], "two": [2, 3], "text": "ab", "none": [], "names": ["ann"]},
        {"copy": "a\0b", "empty": "", "entry": {"id": 7, "name": "x" * 40}, "words": ["to", "be"]},
    ]


RUST = """
#![allow(dead_code)]
use std::hint::black_box;
use std::path::Path;
struct Point { x: i32, y: i32 }
struct Meters(f64);
enum Command { Stop, Move(i8, i64), Say { text: String } }
#[repr(C)] pub struct Wide { a: i64, b: i64, c: i64 }
#[inline(never)] fn t_enums(all: Vec<Command>) -> Option<u8> { black_box(all); black_box(Some(3)) }
#[inline(never)] fn t_parse(text: &str) -> Result<u32, String> {
    black_box(text).parse().map_err(|_| format!("bad {text}"))
}
#[inline(never)] fn t_boxed(a: Box<Point>, b: Option<&Point>) -> (bool, char) {
    black_box((a, b)); black_box((true, 'é'))
}
#[inline(never)] fn t_texts(bytes: &[u8], path: &Path, words: &[&str]) {
    black_box((bytes, path, words));
}
#[inline(never)] fn t_odd(_: i32, _: (), length: Meters) -> String {
    black_box(length.0).to_string()
}
#[no_mangle] #[inline(never)] pub extern "C" fn t_c(wide: Wide, after: i32) -> i32 {
    black_box(&wide); black_box(after)
}
fn main() {
    let say = Command::Say { text: "hi".into() };
    black_box(t_enums(black_box(vec![Command::Stop, Command::Move(-1, 2), say])));
    let _ = black_box((t_parse(black_box("12")), t_parse(black_box("x"))));
    black_box(t_boxed(black_box(Box::new(Point { x: 1, y: 2 })),
                      black_box(Some(&Point { x: 3, y: 4 }))));
    t_texts(black_box(b"a\\0b"), black_box(Path::new("/tmp")), black_box(&["to", "be"]));
    black_box(t_odd(black_box(1), (), black_box(Meters(2.5))));
    black_box(t_c(black_box(Wide { a: 1, b: 2, c: 3 }), black_box(4)));
}
"""


@pytest.mark.parametrize("compiler", ["rustc -g", "rustc -g -O"])
def test_rust_types(work: Workspace, compiler: str) -> None:
    run = work.record("-f", "*::t_*", "-f", "t_c", "-x", "*closure*", "--fail-if", "ret==Err", "--",
                      work.build(RUST, compiler, "main.rs"))
    assert [(arguments, result) for _, arguments, result in seen(run)] == [
        ({"all": ["Stop", {"Move": [-1, 2]}, {"Say": {"text": "hi"}}]}, {"Some": 3}),
        ({"text": "12"}, {"Ok": 12}),
        ({"text": "x"}, {"Err": "bad x"}),
        ({"a": {"x": 1, "y": 2}, "b": {"Some": {"x": 3, "y": 4}}}, [True, "é"]),
        ({"bytes": "a\0b", "path": "/tmp", "words": ["to", "be"]}, None),
        ({"length": {"0": 2.5}}, "2.5"),
        ({"wide": {"a": 1, "b": 2, "c": 3}, "after": 4}, 4),
    ]
    assert [call["k"] for call in run.calls if call.get("fail")] == [{"text": "x"}]


GO = """
package main
import ("errors"; "fmt"; "os")
type item struct { name string; tags []string }
type refusal struct { code int; reason string }
func (r *refusal) Error() string { return r.reason }
var sink interface{}
//go:noinline
func tError(which int) (int, error) {
    _, missing := os.Open("/no/such")
    return which, []error{nil, errors.New("plain"), fmt.Errorf("in: %w", os.ErrClosed),
        &refusal{7, "no"}, missing}[which]
}
//go:noinline
func tAny(all ...interface{}) { sink = all }
//go:noinline
func tSlices(items []item, data []byte, none []int, m map[int]int) { sink = items }
//go:noinline
func tStack(a [2]int, small [2]int8, n int) ([2]int, int) { return [2]int{a[1], a[0]}, n }
//go:noinline
func tBlank(_ int, text string, _ float64, x float64) string { sink = x; return text }
//go:noinline
func tGeneric[T any](value T, n int) T { sink = n; return value }
//go:noinline
func (*item) tMethod(n int) int { return n }
func main() {
    for which := 0; which < 5; which++ { tError(which) }
    tAny(7, "text", 1.5, true, nil, &item{})
    tSlices([]item{{"a", []string{"x", "y"}}}, []byte("ab"), nil, map[int]int{})
    tStack([2]int{1, 2}, [2]int8{4, 5}, 3)
    tBlank(1, "kept", 2, 3)
    tGeneric("value", 4)
    new(item).tMethod(5)
}
"""


@pytest.mark.parametrize("compiler", ["go build -buildmode=pie", "go build -gcflags=-N"])
def test_go_types(work: Workspace, compiler: str) -> None:
    run = work.record("-f", "main.t[A-Z]*", "-f", "*tMethod", "--fail-if", "main.tError:ret!=null",
                      "--", work.build(GO, compiler, "main.go"))
    calls = [(arguments, result) for _, arguments, result in seen(run)]
    errors = [result[1] for _, result in calls[:5]]
    assert errors[:4] == [None, "plain", "in: file already closed",
                          {"type": "*main.refusal", "value": {"code": 7, "reason": "no"}}]
    assert errors[4]["type"] == "*fs.PathError"
    assert (errors[4]["value"]["Op"], errors[4]["value"]["Path"]) == ("open", "/no/such")
    assert [call["k"]["which"] for call in run.calls if call.get("fail")] == [1, 2, 3, 4]
    assert calls[5:] == [
        ({"all": [{"type": "int", "value": 7}, {"type": "string", "value": "text"},
                  {"type": "float64", "value": 1.5}, {"type": "bool", "value": True}, None,
                  {"type": "*main.item", "value": "ADDRESS"}]}, None),
        ({"items": [{"name": "a", "tags": ["x", "y"]}], "data": "ab", "none": [], "m": "ADDRESS"},
         None),
        ({"a": [1, 2], "small": [4, 5], "n": 3}, [[2, 1], 3]),
        ({"text": "kept", "x": 3.0}, "kept"),
        ({"value": "value", "n": 4}, "value"),
        ({"n": 5}, 5),
    ]


def test_go_variables_at_a_mark(work: Workspace) -> None:
    program = work.build("""package main
        import "errors"
        type padded struct { flag int8; inner struct { small int8; large int64 } }
        var sink interface{}
        //go:noinline
        func work(p padded, err error) {
            sink = p; sink = err
        }
        func main() {
            p := padded{flag: 1}; p.inner.small = 2; p.inner.large = 3
            work(p, errors.New("no"))
        }
        """, "go build", "main.go")
    run = work.record("-f", "main.main", "--mark", "main.go:7,p,err", "--", program)
    [mark] = run.lines("mark")
    assert mark["k"] == {"p": {"flag": 1, "inner": {"small": 2, "large": 3}}, "err": "no"}
