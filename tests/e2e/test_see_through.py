"""--read, --tag and --where see through the library types of C++, Rust and Go."""

from typing import Any

import pytest
from harness import Workspace
from test_where import kept_by_each, literals, text_conditions
from toolchains import newest

pytestmark = pytest.mark.bpf

ABSENT = {"?": "absent"}


def check(work: Workspace, program: str, prefix: str, reads: dict[str, list[Any]],
          conditions: dict[str, list[int]], *options: str) -> None:
    """Each call of f0, f1, … has a number `i`; `reads` has each expression's value for each call."""
    words = [word for n, text in enumerate(reads) for word in ("--read", f"{prefix}0:v{n}={text}")]
    run = work.record("-f", f"{prefix}0", *words, *options, "--", program)
    assert {text: [call["k"][f"v{n}"] for call in run.calls] for n, text in enumerate(reads)} == reads
    assert kept_by_each(work, program, prefix, list(conditions), *options) == conditions


CXX = r"""
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>
namespace shop { enum class Size { Small, Large }; int opened = 9; }
struct User { int id; std::string name; char odd[3]; };
struct Request {
    std::vector<User> users;
    std::map<std::string, std::string> headers;
    std::unordered_map<int, User> by_id;
    std::set<long> seen;
    std::deque<int> queue;
    std::list<int> chain;
    std::unique_ptr<User> owner;
    std::shared_ptr<std::string> note;
    std::optional<User> guest;
    std::optional<int> limit;
    shop::Size size;
};
#define USE(x) asm volatile("" : : "r"(&x) : "memory")
#define F(n) extern "C" __attribute__((noinline)) void f##n(int i, const Request &r) { USE(i); USE(r); asm("# " #n); }
#define T(n) extern "C" __attribute__((noinline)) void t##n(int i, const std::string &s, std::string_view view) \
    { USE(i); USE(s); USE(view); asm("# " #n); }
FUNCTIONS
int main() {
    Request none = {}, full = {{{1, "ann"}, {2, std::string(30, 'b')}}, {{"Host", "a"}, {"Token", "t"}}};
    for (int n = 0; n < 200; n++)
        full.by_id[n] = {n, "user" + std::to_string(n)}, full.seen.insert(3 * n), full.queue.push_front(n),
        full.chain.push_back(n);
    full.owner.reset(new User{7, "eve"});
    full.note = std::make_shared<std::string>("hello");
    full.guest = User{8, "gus"};
    full.limit = 0;
    full.size = shop::Size::Large;
    for (int i = 0; i < 2; i++) { const Request &r = i ? full : none; CALLS }
    int i = 0;
    for (std::string s : {LITERALS}) { TEXT_CALLS i++; }
}
"""


@pytest.mark.parametrize("compiler", ["g++ -O2", "clang++ -stdlib=libc++ -fstandalone-debug"])
def test_cxx(work: Workspace, compiler: str) -> None:
    reads = {
        "r.users[1].id": [ABSENT, 2], "r.users[0].name[1]": [ABSENT, ord("n")], "r.users[i + 1].id": [ABSENT] * 2,
        "len(r.users)": [0, 2], "len(r.users[1].name)": [ABSENT, 30], "len(r.by_id)": [0, 200],
        'r.headers["Host"]': [ABSENT, "a"], 'r.headers["Hos"]': [ABSENT] * 2,
        'r.headers["Token"]': [{"?": "redacted"}] * 2, "r.by_id[i + 149].name": [ABSENT, "user150"],
        "r.queue[150]": [ABSENT, 49], "r.chain[3]": [ABSENT, 3], "r.owner->name": [{"?": "fault"}, "eve"],
        "*r.note": [{"?": "fault"}, "hello"], "r.guest->id": [ABSENT, 8], "*r.limit": [ABSENT, 0],
        "shop::opened": [9, 9],
    }
    conditions = {
        'r.headers["Host"] == "a"': [1], 'r.headers["Host"] != "a"': [0], 'r.headers["Host"] == null': [0],
        'r.by_id[199].name ~ "*99"': [1], "r.seen[300] != null": [1], "r.seen[301] != null": [],
        'r.owner && r.owner->name == "eve"': [1], 'r.note != nullptr && r.note == "hello"': [1],
        "r.limit == 0": [1], "r.limit == nullopt": [0], "r.guest": [1], 'r.guest.name == "gus"': [1],
        "r.size == shop::Size::Small": [0], "len(r.users) > 1": [1],
    }
    texts = text_conditions("s", "view")
    source = (CXX.replace("FUNCTIONS", "".join(f"F({n}) T({n}) " for n in range(len(texts))))
              .replace("TEXT_CALLS", "".join(f"t{n}(i, s, s);" for n in range(len(texts))))
              .replace("CALLS", "".join(f"f{n}(i, r);" for n in range(len(conditions))))
              .replace("LITERALS", literals()))
    program = work.build(source, f"{compiler} -g -std=c++17", "main.cc")
    check(work, program, "f", reads, conditions, "--redact", "Token")
    assert kept_by_each(work, program, "t", list(texts)) == texts


RUST = r"""
#![allow(dead_code)]
use std::{borrow::Cow, cell::RefCell, collections::{BTreeMap, HashMap}, rc::Rc, sync::{Arc, Mutex}};
struct User { id: u32, name: String }
enum Shape { Dot, Circle(u32), Box { wide: u8, tall: u8 } }
struct Request {
    users: Vec<User>, headers: HashMap<String, String>, by_id: BTreeMap<u32, &'static str>,
    owner: Option<Box<User>>, shared: Arc<Mutex<User>>, counted: Rc<RefCell<Vec<i16>>>, note: Option<String>,
    label: Cow<'static, str>, shape: Shape, outcome: Result<u8, u8>,
}
fn keep<T>(value: &T) { unsafe { std::arch::asm!("/* {0} */", in(reg) value as *const T as usize) } }
macro_rules! both { ($f:ident, $t:ident, $n:expr) => {
    #[no_mangle] #[inline(never)] fn $f(i: u32, r: &Request, limit: Option<u32>) { keep(&(i, r, limit, $n)) }
    #[no_mangle] #[inline(never)] fn $t(i: usize, s: &String, text: &str) { keep(&(i, s, text, $n)) }
} }
FUNCTIONS
fn main() {
    let user = |id, name: &str| User { id, name: name.into() };
    for i in 0..2u32 {
        let full = i == 1;
        let r = &Request {
            users: (0..2 * i).map(|n| user(n, "ann")).collect(),
            headers: (0..50 * i).map(|n| (format!("key{}", n), format!("value{}", n))).collect(),
            by_id: (0..100 * i).map(|n| (n, if n == 77 { "lucky" } else { "plain" })).collect(),
            owner: full.then(|| Box::new(user(7, "eve"))), shared: Arc::new(Mutex::new(user(i, "sam"))),
            counted: Rc::new(RefCell::new(vec![-1, i as i16])), note: full.then(|| "hello".into()),
            label: if full { Cow::Owned("own".into()) } else { Cow::Borrowed("lent") },
            shape: if full { Shape::Box { wide: 3, tall: 4 } } else { Shape::Circle(5) },
            outcome: if full { Ok(1) } else { Err(1) },
        };
        let limit = full.then(|| 6);
        CALLS
    }
    for (i, text) in [LITERALS].iter().enumerate() { let s = &text.to_string(); TEXT_CALLS }
}
"""


@pytest.mark.parametrize("compiler", ["rustc", "rustc -O"])
def test_rust(work: Workspace, compiler: str) -> None:
    reads = {
        "r.users[1].id": [ABSENT, 1], 'r.headers["key42"]': [ABSENT, "value42"], "r.by_id[77]": [ABSENT, "lucky"],
        "r.owner.name": [ABSENT, "eve"], "r.shared.id": [0, 1], "r.counted[1]": [0, 1], "*r.note": [ABSENT, "hello"],
        "r.shape.Circle": [5, ABSENT], "r.shape.Box.tall": [ABSENT, 4], "r.outcome.Err": [1, ABSENT],
        "len(r.headers)": [0, 50],
    }
    conditions = {
        'r.headers["key7"] == "value7"': [1], 'r.note == "hello"': [1], "r.note == None": [0], "limit > 5": [1],
        "limit == None": [0], 'r.label == "own"': [1], 'r.label ~ "le*"': [0], "r.shape == Shape::Circle": [0],
        "r.outcome == 1": [1], "r.outcome == Err": [0], "r.owner.id != 7": [0], "r.counted[0] < 0": [0, 1],
    }
    texts = text_conditions("s", "text")
    source = (RUST.replace("FUNCTIONS", "".join(f"both!(f{n}, t{n}, {n});" for n in range(len(texts))))
              .replace("TEXT_CALLS", "".join(f"t{n}(i, s, text);" for n in range(len(texts))))
              .replace("CALLS", "".join(f"f{n}(i, r, limit);" for n in range(len(conditions))))
              .replace("LITERALS", literals()))
    program = work.build(source, f"{compiler} -g --edition 2021", "main.rs")
    check(work, program, "f", reads, conditions)
    assert kept_by_each(work, program, "t", list(texts)) == texts


GO = r"""package main
import ("fmt"; "io/fs"; "net/url"; "os")
type Shape interface { Area() int }
type Square struct { Side int }
func (s *Square) Area() int { return s.Side * s.Side }
type Plank struct { Side, Length int }
type Level uint8
const ( Low Level = iota; High )
type Base struct { Serial int }
type Request struct {
    Base
    URL *url.URL
    Header map[string][]string
    Counts map[int]int
    Squares []*Square
    Shape Shape
    Value interface{}
    Err error
    Level Level
}
var served = 3
var sink []interface{}
FUNCTIONS
func main() {
    _, err := os.Open("/nowhere")
    full := &Request{Base{9}, &url.URL{Path: "/b"}, map[string][]string{"Accept": {"a", "b"}}, map[int]int{},
                     []*Square{{2}}, &Square{4}, Level(7), err, High}
    for n := 0; n < 300; n++ { full.Counts[n] = n * n; full.Header[fmt.Sprint(n)] = nil }
    for i, r := range []*Request{{URL: &url.URL{Path: "/a"}, Value: "seven"}, full} { served++; CALLS }
    for i, s := range []string{LITERALS} { TEXT_CALLS }
    sink = append(sink, &Plank{}, fs.ErrExist)
}
"""


@pytest.mark.parametrize("version", ["debian", "newest"])
def test_go(work: Workspace, version: str) -> None:
    reads = {
        "r.URL.Path": ["/a", "/b"], 'r.Header["Accept"][1]': [ABSENT, "b"], "r.Counts[299]": [ABSENT, 299 * 299],
        "len(r.Counts)": [0, 300], "r.Squares[0].Side": [ABSENT, 2], "r.Shape.Side": [ABSENT, 4],
        "r.Err.(*fs.PathError).Path": [ABSENT, "/nowhere"], "r.Value.(string)": ["seven", ABSENT],
        "r.Serial": [0, 9], "served": [4, 5], "main.served": [4, 5],
    }
    conditions = {
        'r.URL.Path == "/b"': [1], 'r.Header["Accept"][0] == "a"': [1], 'r.Header["Accept"] == nil': [0],
        "r.Err != nil": [1], 'r.Err.(*io/fs.PathError).Op == "open"': [1], "r.Err.(*fs.PathError).Err == 2": [1],
        'r.Value == "seven"': [0], "r.Value >= 7": [1], "r.Shape.Side > 3": [1], "r.Level == High": [1],
        "r.Squares == nil": [0], "r.Counts": [1],
    }
    texts = text_conditions("s", "bytes")
    functions = "".join(f"//go:noinline\nfunc f{n}(i int, r *Request) {{ sink = append(sink, i, r) }}\n"
                        f"//go:noinline\nfunc t{n}(i int, s string, bytes []byte) {{ sink = append(sink, i, s, bytes) }}\n"
                        for n in range(len(texts)))
    source = (GO.replace("FUNCTIONS", functions)
              .replace("TEXT_CALLS", "".join(f"t{n}(i, s, []byte(s));" for n in range(len(texts))))
              .replace("CALLS", "".join(f"f{n}(i, r);" for n in range(len(conditions))))
              .replace("LITERALS", literals()))
    program = work.build(source, f"{newest('go') if version == 'newest' else 'go'} build", "main.go")
    check(work, program, "main.f", reads, conditions)
    assert kept_by_each(work, program, "main.t", list(texts)) == texts
    run = work.record("-f", "main.f0", "--tag", 'main.f0:r.Header["Accept"][0]', "--", program)
    assert [call.get("tag") for call in run.calls] == [None, "a"]
    for text, complaint in {"r.Value.Side": "*main.Plank", "r.Shape.Length": "no type that main.Shape can hold",
                            "r.Err.(nope)": "no one type 'nope'", "r.Level.(int)": "not an interface"}.items():
        done = work.tracer("run", "--read", f"main.f0:v={text}", "--", program)
        assert done.returncode and complaint in done.stderr, done.stderr
