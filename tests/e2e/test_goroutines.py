"""Goroutines: their stacks at attach and at a hang, and tags that pass through `go` statements."""

import re
import signal
import subprocess
from collections import Counter

import pytest
from harness import Record, Workspace, wait_for
from toolchains import newest

pytestmark = pytest.mark.bpf

each_build = pytest.mark.parametrize("build", [
    "go build", "go build -ldflags='-s -w'", "newest build",
    "newest build -buildmode=pie -ldflags='-s -w'"])


def build_go(work: Workspace, build: str, source: str) -> str:
    command = build.replace("newest", str(newest("go"))) if "newest" in build else build
    return work.build(source, f"CGO_ENABLED=0 {command}", "main.go")


def tell(server: subprocess.Popen[str], command: str) -> str:
    """The answer ends with a line that is just a dot."""
    server.stdin.write(command + "\n")
    server.stdin.flush()
    return "".join(iter(server.stdout.readline, ".\n"))


SERVER = """
package main

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"sync"
	"time"
)

var never = make(chan int)
var lock sync.Mutex
var sink int

//go:noinline
func receive() { <-never }

//go:noinline
func leak(count int) {
	for i := 0; i < count; i++ {
		go receive()
	}
}

//go:noinline
func take() { lock.Lock(); sink++ }

//go:noinline
func nap() { time.Sleep(time.Hour) }

//go:noinline
func dive(depth int) {
	if depth == 0 {
		receive()
	}
	dive(depth - 1)
}

//go:noinline
func note(what int) { sink += what }

//go:noinline
func request(id int) {
	var all sync.WaitGroup
	all.Add(1)
	go func() {
		note(id)
		go func() { note(id); all.Done() }()
	}()
	all.Wait()
}

// These two wake each other for ever, each time through one of two different stacks. They are of
// one size, so that a mixture of them could be walked.
//go:noinline
func a1(c chan int) { a2(c) }

//go:noinline
func a2(c chan int) { pass(c) }

//go:noinline
func b1(c chan int) { b2(c) }

//go:noinline
func b2(c chan int) { pass(c) }

//go:noinline
func pass(c chan int) { c <- 1; <-c }

func churn() {
	c := make(chan int)
	go func() {
		for {
			c <- <-c
		}
	}()
	for {
		a1(c)
		b1(c)
	}
}

func main() {
	lock.Lock()
	for input := bufio.NewScanner(os.Stdin); input.Scan(); fmt.Println(".") {
		switch input.Text() {
		case "park":
			leak(300)
			go nap()
			go dive(500)
		case "leak":
			leak(7)
		case "hang":
			go take()
		case "churn":
			for i := 0; i < 20; i++ {
				go churn()
			}
		case "requests":
			for id := 1; id <= 200; id++ {
				request(id)
				done := make(chan int)
				go func() { note(0); done <- 1 }()
				<-done
			}
		case "dump":
			text := make([]byte, 1<<20)
			os.Stdout.Write(text[:runtime.Stack(text, true)])
		}
	}
}
"""


def own_view(dump: str) -> dict[int, tuple[str, list[str], str]]:
    """Each goroutine's state, innermost functions of the program's, and creator, as Go prints them."""
    view = {}
    for number, state, body in re.findall(r"goroutine (\d+) \[([^],]*).*?\n(.*?)(?:\n\n|$)", dump,
                                          re.DOTALL):
        creator = re.search(r"created by (\S+).*\n\t(\S+)", body)
        view[int(number)] = (state, re.findall(r"^(main\.\w+)\(", body, re.MULTILINE)[:20],
                             f"{creator[1]} {creator[2]}" if creator else "")
    return view


def functions_of(line: Record) -> list[str]:
    return [frame["fn"] for frame in line["frames"] if re.fullmatch(r"main\.\w+", frame["fn"])]


def goroutines_in(records: list[Record]) -> list[Record]:
    return [line for line in records if line["p"] == "stack" and "go" in line]


@each_build
def test_goroutines_are_listed_at_attach_and_at_a_hang(work: Workspace, build: str) -> None:
    server = work.start(build_go(work, build, SERVER))
    tell(server, "park")
    expected = wait_for(lambda: "runnable" not in (dump := tell(server, "dump")) and own_view(dump),
                        "the goroutines to park")
    del expected[1]
    live = work.attach(server.pid, "-f", "main.take", "--tag", "main.leak:arg0",
                       "--hang-after", "50ms")
    listed = {line["go"]: line for line in goroutines_in(live.records())}
    assert len(expected) == 302
    assert expected == {
        number: (line["state"], functions_of(line)[:20],
                 f"{line['created_by']} {line['src']}:{line['line']}")
        for number, line in listed.items() if line.get("created_by", "").startswith("main.")}
    assert "created_by" not in listed[1]
    assert [line["cut"] for line in listed.values() if "main.dive" in functions_of(line)] == [
        "too deep"]

    tell(server, "leak")
    wait_for(lambda: "runnable" not in tell(server, "dump"), "the goroutines to park")
    tell(server, "hang")
    wait_for(lambda: "main.take (" in live.log.read_text(), "the second list")
    run = live.finish(signal.SIGINT)
    [hung] = run.calls_of("main.take")
    [line] = [line for line in goroutines_in(run.records) if line["go"] == hung["go"]]
    assert (line["par"], functions_of(line)) == (hung["id"], ["main.take"])
    assert re.search(r"300 goroutines \[chan receive\].*\n +main.receive \(main.go:18\)\n"
                     r" +created by main.leak \(main.go:23\)", run.stderr)
    assert re.search(r"307 goroutines \[chan receive\].*; up by 7 in .*; tag 7\n",
                     work.tracer("report").stdout)
    assert " 7 goroutines [chan receive]" in work.tracer("report", "--tag", "7").stdout
    assert "runtime.gopark" in work.tracer("report", "--format", "stacks").stdout


def test_no_stack_is_torn(work: Workspace) -> None:
    server = work.start(build_go(work, "newest build", SERVER), env={"GOMAXPROCS": "1"})
    tell(server, "churn")
    seen: Counter[str] = Counter()
    for _ in range(3):
        run = work.attach(server.pid, "-f", "main.take").finish(signal.SIGINT)
        seen.update(" ".join(functions_of(line)) for line in goroutines_in(run.records))
    whole = {f"main.pass main.{x}2 main.{x}1 main.churn" for x in "ab"}
    assert whole & set(seen)
    assert all(any(stack.endswith(found) for stack in whole) for found in seen if "churn" in found)


@each_build
def test_a_tag_passes_through_go_statements(work: Workspace, build: str) -> None:
    run = work.record("-f", "main.note", "--tag", "main.request:arg0", "--",
                      build_go(work, build, SERVER), stdin="requests\n")
    notes = [(call.get("tag", 0), [*call["a"], *call["k"].values()][0])
             for call in run.calls_of("main.note")]
    assert notes == [(n, n) for id in range(1, 201) for n in (id, id, 0)]
