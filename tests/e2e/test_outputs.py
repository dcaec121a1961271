"""What comes back: --outputs, --read-exit, a --buffer as long as the result, and errno."""

import csv
import io
import json
from typing import Any

import pytest
from harness import Recording, Workspace
from test_values import PRELUDE

pytestmark = pytest.mark.bpf

EXITS = pytest.mark.parametrize("exits", ["auto", "ret"])


def outputs(run: Recording, name: str) -> list[Any]:
    return [call.get("o") for call in run.calls_of(name)]


POINTERS = PRELUDE + r"""
#include <string.h>
struct point { int x, y; const char *secret; };
struct wide { long cells[30]; char name[300]; int last; };
int calls;
KEEP int divide(int a, int b, int *rest) { calls++; if (rest) *rest = a % b; return a / b; }
KEEP void move(struct point *p, const struct point *by) { p->x += by->x; }
KEEP void skip(const char *text, const char **end) { *end = text + 3; }
KEEP void touch(struct wide *w) { w->last = 9; }
KEEP int fill(char *into, int n) { if (n < 0) return n; memset(into, 'n', n); return n; }
KEEP long late(long a, long b, long c, long d, long e, long f, long g, long *volatile sum) {
    *sum = a + b + c + d + e + f + g;
    sum = 0;
    return 1;
}
int main(void) {
    int rest = 0;
    divide(13, 5, &rest); divide(8, 5, &rest); divide(1, 1, 0);
    struct point p = {1, 2, "hunter2"}, by = {10, 0, ""};
    move(&p, &by);
    const char *end = 0;
    skip("abcdef", &end);
    calls += *end;
    static struct wide w;
    memset(w.name, 'w', 299);
    touch(&w);
    char buffer[] = "stale stale";
    fill(buffer, 3); fill(buffer, 0); fill(buffer, -1);
    long sum = 0;
    late(1, 2, 3, 4, 5, 6, 7, &sum);
}
"""


@EXITS
@pytest.mark.parametrize("compiler", ["gcc -O0", "clang -O2"])
def test_outputs_are_what_changed(work: Workspace, compiler: str, exits: str) -> None:
    run = work.record("--outputs", "--exits", exits, "--redact", "secret", "--",
                      work.build(POINTERS, f"{compiler} -g"))
    assert outputs(run, "divide") == [{"rest": 3}, None, None]
    assert outputs(run, "move") == [{"p": {"x": 11, "y": 2, "secret": {"?": "redacted"}}}]
    assert outputs(run, "skip") == [{"end": "def"}]
    assert outputs(run, "touch") == [{"w": {"last": 9, "…": True}}]
    assert run.calls_of("touch")[0]["lossy"] == ["w"]
    assert outputs(run, "fill") == [{"into": "nnnle stale"}, None, None]
    assert outputs(run, "late") == [{"sum": 28}]
    assert "hunter2" not in json.dumps(run.records)


@EXITS
def test_read_exit_has_the_result_and_the_arguments_as_at_entry(work: Workspace, exits: str) -> None:
    run = work.record(
        "--exits", exits, "--read-exit", "divide:back=ret * 5 + *rest", "--read-exit", "divide:a=a",
        "--read-exit", "divide:calls=calls", "--read-exit", "late:total=*sum + g",
        "--read-exit", "move:key=p->secret", "--redact", "secret", "--buffer", "fill:into[ret]",
        "--", work.build(POINTERS))
    assert outputs(run, "divide") == [{"back": 13, "a": 13, "calls": 1}, {"back": 8, "a": 8, "calls": 2},
                                      {"back": {"?": "fault"}, "a": 1, "calls": 3}]
    assert outputs(run, "late") == [{"total": 35}]
    assert outputs(run, "move") == [{"key": {"?": "redacted"}}]
    assert outputs(run, "fill") == [{"into": "nnn"}, {"into": ""}, {"into": {"?": "unknown length"}}]
    assert "stale" not in json.dumps(run.records)


def test_buffer_needs_no_types(work: Workspace) -> None:
    run = work.record("-f", "fill", "--buffer", "fill:arg0[ret]", "--", work.build(POINTERS, "gcc -O2"))
    assert outputs(run, "fill") == [{"arg0": "nnn"}, {"arg0": ""}, {"arg0": {"?": "unknown length"}}]


@pytest.mark.parametrize(("option", "said"), [
    ("--read-exit=divide:x=*rets", "its result, ret"),
    ("--read-exit=move:x=ret", "it returns nothing"),
    ("--read-exit=move:x=p->z", "has no member 'z'"),
    ("--buffer=fill:n[ret]", "'n' is not a pointer parameter"),
    ("--fail-if=divide:errno!=0", "not a libc call"),
    ("--fail-if=open:errno!=ENOPE", "'ENOPE' is no value of errno"),
])
def test_mistake_is_refused_before_the_start(work: Workspace, option: str, said: str) -> None:
    program = work.build(POINTERS.replace("int rest = 0;", 'int rest = 0; __builtin_puts("ran");'))
    done = work.tracer("run", option, "--", program)
    assert done.returncode != 0 and done.stdout == ""
    assert said in done.stderr and "^" in done.stderr


RECURSION = PRELUDE + r"""
#include <pthread.h>
KEEP long down(long n, long *out) {
    long below = 0;
    if (n % 1000) down(n - 1, &below);
    *out = n;
    return below;
}
KEEP long hand_on(long *first, long *second) { *first = 5; return down(2000, second); }
static void *work(void *start) { long out = 0; down((long)start, &out); return 0; }
int main(void) {
    pthread_t threads[3];
    for (long i = 0; i < 3; i++) pthread_create(&threads[i], 0, work, (void *)(10000 * i + DEPTH + 1000));
    for (long i = 0; i < 3; i++) pthread_join(threads[i], 0);
    long a = 0, b = 0;
    hand_on(&a, &b);
}
"""


@pytest.mark.parametrize(("exits", "depth"), [("auto", 40), ("ret", 900)])
def test_exact_through_recursion_and_threads(work: Workspace, exits: str, depth: int) -> None:
    run = work.record("--outputs", "-f", "down", "-f", "hand_on", "--exits", exits, "--",
                      work.build(RECURSION, f"gcc -O2 -g -DDEPTH={depth}"))
    calls = run.calls_of("down")
    assert len(calls) == 3 * (depth + 1) + 1
    assert [call["o"] for call in calls] == [{"out": call["k"]["n"]} for call in calls]
    # Its tail call shares its frame.
    [tail] = run.calls_of("hand_on")
    assert tail.get("o") == ({"first": 5, "second": 2000} if exits == "auto" else None)


LIBC = r"""
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>
static void *other(void *unused) { open("/dev/null/x", O_RDONLY); return unused; }
#define STALE() strcpy(buffer, "stale stale stale")
int main(void) {
    char buffer[32], second[8] = "stale";
    int fds[2];
    pthread_t thread;
    open("missing", O_RDONLY);
    pthread_create(&thread, 0, other, 0);
    pthread_join(thread, 0);
    int fd = open("data", O_RDONLY);
    struct stat status;
    fstat(fd, &status);
    STALE(); read(fd, buffer, 20); read(fd, buffer, 20); read(-1, buffer, 20);
    lseek(fd, 0, SEEK_SET);
    STALE(); readv(fd, (struct iovec[]){{buffer, 4}, {second, 8}, {buffer + 8, 8}}, 3);
    FILE *stream = fopen("data", "r");
    STALE(); fread(buffer, 2, 9, stream);
    fopen("missing", "r");
    socketpair(AF_UNIX, SOCK_DGRAM, 0, fds);
    send(fds[0], "datagram", 8, 0); send(fds[0], "datagram", 8, 0);
    STALE(); recv(fds[1], buffer, 4, 0); recv(fds[1], buffer, 4, MSG_TRUNC);
    printf("%d\n", errno);
}
"""


@pytest.mark.parametrize(("compiler", "exits"), [
    ("gcc", "auto"), ("gcc", "ret"), ("gcc -static", "auto"), ("musl-gcc", "auto"), ("musl-gcc", "ret"),
    ("musl-gcc -static", "auto")])
def test_libc_calls(work: Workspace, compiler: str, exits: str) -> None:
    work.write("data", "fresh!")
    names = ["open", "read", "readv", "fread", "fopen", "recv", "fstat"]
    run = work.record("--outputs", "--exits", exits, *(f"--function={name}" for name in names),
                      "--fail-if", "open:errno!=ENOENT", "--fail-if", "fstat:errno==EIO", "--", work.build(LIBC, f"{compiler} -w"))
    assert (run.status, run.stdout) == (0, "2\n")
    opens = {call["k"]["path"]: (call.get("errno"), call.get("fail")) for call in run.calls_of("open")
             if call["k"]["path"] in ("/dev/null/x", "data") or call["r"] < 0}
    assert opens.items() >= {"missing": ("ENOENT", None), "/dev/null/x": ("ENOTDIR", True),
                             "data": (None, None)}.items()
    assert "open returned -1 ENOTDIR" in run.stderr
    assert [(call.get("o"), call.get("errno")) for call in run.calls_of("read")][:3] == [
        ({"buf": "fresh!"}, None), ({"buf": ""}, None), (None, "EBADF")]
    assert outputs(run, "readv")[0] == {"iov[0]": "fres", "iov[1]": "h!"}
    assert outputs(run, "fread") == [{"ptr": "fresh!"}]
    assert outputs(run, "recv") == [{"buf": "data"}, {"buf": {"?": "unknown length"}}]
    assert [call.get("errno") for call in run.calls_of("fopen")] == [None, "ENOENT"]
    if "musl" not in compiler:
        assert 6 in [output["statbuf"]["st_size"] for output in outputs(run, "fstat")]
    assert "stale" not in json.dumps(run.records)


def test_redacted_buffer_stays_unread(work: Workspace) -> None:
    work.write("data", "fresh!")
    run = work.record("-f", "read", "--buffer", "read:buf[ret]", "--redact", "buf", "--",
                      work.build(LIBC, "gcc -w"))
    assert outputs(run, "read")[0] == {"buf": {"?": "redacted"}}
    assert "fresh" not in json.dumps(run.records)


GO = r"""package main

import "sync"

//go:noinline
func grow(n int) int {
	var room [256]int
	if n > 0 {
		room[n%256] = grow(n - 1)
	}
	return room[1]
}

//go:noinline
func fill(id int, out *int, into []byte) (int, error) {
	grow(200)
	*out = id
	return copy(into, "new"), nil
}

func main() {
	var all sync.WaitGroup
	for id := 1; id <= 8; id++ {
		all.Add(1)
		go func(id int) {
			var out int
			var into = [6]byte{'s', 't', 'a', 'l', 'e', '!'}
			fill(id, &out, into[:])
			all.Done()
		}(id)
	}
	all.Wait()
}
"""


def test_outputs_follow_a_go_stack_that_moved(work: Workspace) -> None:
    run = work.record("-f", "main.fill", "--outputs", "--buffer", "main.fill:into[ret]", "--",
                      work.build(GO, "go build", "main.go"))
    assert len(run.calls) == 8
    assert [call["o"] for call in run.calls] == [
        {"into": "new", "out": call["k"]["id"]} for call in run.calls]


def test_every_view_shows_them(work: Workspace) -> None:
    program = work.build(LIBC, "gcc -w")
    runs = []
    for text in ("fresh!", "other!"):
        work.write("data", text)
        runs.append(work.record("--outputs", "--live", "-f", "read", "--fail-if", "errno==EBADF",
                                "--", program))

    def report(form: str) -> str:
        return work.tracer("report", "--format", form, runs[0].directory).stdout

    for shown in (runs[0].stderr, report("tree"), report("text")):
        assert "= -1 EBADF" in shown
    for shown in (runs[0].stderr, report("tree")):
        assert '= 6 -> buf="fresh!"' in shown
    rows = list(csv.DictReader(io.StringIO(report("csv"))))
    assert (json.loads(rows[0]["outputs"]), rows[2]["errno"]) == ({"buf": "fresh!"}, "EBADF")
    assert "tracer.errno" in report("otlp") and "fresh!" in report("otlp")
    found = json.loads(work.tracer("trace", "--contains", "fresh", runs[0].directory).stdout)
    assert found["records"][0]["outputs"] == {"buf": "fresh!"}
    diff = json.loads(work.tracer("diff", "--json", *(run.directory for run in runs)).stdout)
    assert diff["differences"][0]["at"] == "outputs.buf"
