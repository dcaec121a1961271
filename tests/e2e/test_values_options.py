"""--read, --buffer, --redact, --fail-if, --tag and the limits on values."""

import json
from typing import Any

import pytest
from harness import Recording, Workspace
from test_values import PRELUDE, without_addresses

pytestmark = pytest.mark.bpf

SERVER = PRELUDE + r"""
#include <stddef.h>
typedef struct { int type; void *ptr; } object;
struct client {
    long id;
    object **argv;
    int argc, level : 4;
    struct { const char *user, *password; } login;
    union { char session_key[16]; char raw[16]; } token;
    short scores[3];
};
int verbosity = 3;
KEEP int serve(struct client *c, int which) { USE(c); return which; }
KEEP int say(const char *format, ...) { USE(format); return 0; }
KEEP void inner(void) { __asm__ volatile(""); }
KEEP int check(const char *password, size_t size) { inner(); USE(password); return -(int)size; }
KEEP struct client *same(struct client *c) { return c; }
int main(void) {
    object get = {1, "GET"}, key = {2, "colour"}, *argv[] = {&get, &key};
    struct client c = {7, argv, 2, -3, {"ada", "hunter2"}, {"s3cr3t"}, {10, 20, 30}};
    serve(&c, 1);
    say("%s %d", "text", -5, 3, 4, 5, 6, 7L);
    check(c.login.password, 7);
    same(&c);
}
"""


def reads(function: str, expressions: dict[str, str]) -> list[str]:
    return [word for name, text in expressions.items()
            for word in ("--read", f"{function}:{name}={text}")]


def test_read_follows_c_expressions(work: Workspace) -> None:
    expected = {
        "(char *)c->argv[1]->ptr": "colour",
        "(char *)c->argv[which - 1]->ptr": "GET",
        "(*(c->argv + c->argc - 1))->type": 2,
        "c.login.user": "ada",
        "c->login.user[1]": ord("d"),
        "c->login.user + 1": "da",
        "c->level": -3,
        "c->scores[which]": 20,
        "c->scores": [10, 20, 30],
        "*&c->id * 3 + -1": 20,
        "((object *)c->argv[0])->type": 1,
        "((struct client *)arg0)->id": 7,
        "*(int *)(arg0 + 16)": 2,
        "(unsigned char)-which": 255,
        "verbosity": 3,
        "*(int *)c->id": {"?": "fault"},
    }
    options = reads("serve", {f"v{index}": text for index, text in enumerate(expected)})
    [call] = work.record(*options, "-f", "serve", "--", work.build(SERVER)).calls
    assert dict(zip(expected, list(call["k"].values())[2:])) == expected


def test_read_and_buffer_need_no_types(work: Workspace) -> None:
    run = work.record(*reads("serve", {"user": "*(char **)(arg0 + 0x18)"}),
                      "--buffer", "check:arg0[arg1 - 1]", "-f", "serve", "-f", "check", "--",
                      work.build(SERVER, "gcc -O2"))
    assert run.calls[0]["k"] == {"user": "ada"}
    assert run.calls[1]["a"][:2] == ["hunter", 7]


def test_read_reaches_variadic_arguments(work: Workspace) -> None:
    options = reads("say", {"s": "(char *)arg1", "d": "(int)arg2", "stacked": "arg7"})
    [call] = work.record(*options, "-f", "say", "--", work.build(SERVER)).calls
    assert call["k"] == {"format": "%s %d", "s": "text", "d": -5, "stacked": 7}


def test_a_redacted_value_reaches_nothing(work: Workspace) -> None:
    routes = {"member": "c->login.password", "letter": "c->login.password[0]",
              "cast": "*(char **)(arg0 + 32)", "twin": "c->token.raw",
              "neighbour": "(&c->login.user)[1]", "my_key": "c->id"}
    run = work.record(
        "--redact", "password", "--redact", "*_key", *reads("serve", routes),
        *reads("check", {"position": "(char *)arg0"}), "--buffer", "check:password[size]",
        "--tag", "check:password", "--fail-if", "check:ret<0", "--snapshot", "all",
        "-f", "serve", "-f", "check", "-f", "same", "-f", "inner", "--", work.build(SERVER))
    hidden = {"?": "redacted"}
    serve, check, inner, same = run.calls
    assert {name: serve["k"][name] for name in routes} == dict.fromkeys(routes, hidden)
    assert check["k"] == {"password": hidden, "size": 7, "position": hidden}
    assert check["fail"] and "tag" not in inner
    assert same["r"]["login"] == {"user": "ada", "password": hidden}
    files = [file for file in (work.path / ".tracer").rglob("*") if file.is_file()]
    assert any(file.suffix == ".pkt" for file in files)
    everything = b"".join(file.read_bytes() for file in files) + run.stderr.encode()
    assert b"hunter2" not in everything and b"s3cr3t" not in everything


def test_a_tag_may_be_a_member(work: Workspace) -> None:
    run = work.record("--tag", "serve:c.login.user", "--tag", "check:size", "-f", "serve",
                      "-f", "check", "-f", "inner", "--", work.build(SERVER))
    assert [call["tag"] for call in run.calls] == ["ada", 7, 7]


@pytest.mark.parametrize(("option", "marked", "message"), [
    ("--read", "^c->id", "expected a function's name"),
    ("--read", "serve:x=c->argv[1^", "expected ']'"),
    ("--read", "serve:x=c->^idd", "its members are id, argv"),
    ("--read", "serve:x=^client->id", "its parameters are c, which"),
    ("--read", "serve:x=^*which", "int is not a pointer"),
    ("--read", "serve:x=^arg2", "only 2 parameters"),
    ("--read", "serve:^which=1", "already has a value"),
    ("--read", "serve:x=c->scores^[3]", "no such element"),
    ("--buffer", "serve:c^", "expected '['"),
    ("--buffer", "serve:^which[2]", "not a pointer"),
    ("--buffer", "check:password[^length]", "no parameter 'length'"),
    ("--tag", "serve:c.^name", "no member 'name'"),
    ("--fail-if", "ret^=0", "expected one of"),
    ("--fail-if", "ret<1^,2", "only == and !="),
    ("--fail-if", "serve:ret==^DENIED", "no value of serve's result"),
    ("--fail-if", "same:ret^<0", "never negative"),
    ("--fail-if", "inner:ret^<0", "returns nothing"),
])
def test_a_mistake_is_shown_before_anything_starts(work: Workspace, option: str, marked: str,
                                                   message: str) -> None:
    text = marked.replace("^", "")
    done = work.tracer("run", option, text, "--", work.build(SERVER, "gcc -g"))
    assert done.returncode == 125 and not work.runs()
    assert option in done.stderr and message in done.stderr
    assert f"\n  {text}\n  {' ' * marked.index('^')}^\n" in done.stderr


RESULTS = PRELUDE + """
enum status { OK, BUSY, DENIED };
KEEP int number(int n) { return n; }
KEEP unsigned long size(long n) { return n; }
KEEP enum status status(int n) { return n + 1; }
KEEP _Bool flag(int n) { return n; }
KEEP void *pointer(long n) { return (void *)n; }
KEEP double real(int n) { return n / 10.0; }
int main(void) {
    for (int n = -1; n <= 1; n++) { number(n); size(n); status(n); flag(n); pointer(n); real(n); }
}
"""


@pytest.mark.parametrize(("condition", "failed"), [
    ("ret<0", {"number": [-1], "real": [-1]}),
    ("ret==null", {"pointer": [0]}),
    ("ret == false", {"flag": [0]}),
    ("ret!=OK,BUSY", {"status": [1]}),
    ("number:ret>=0", {"number": [0, 1]}),
    ("size:ret==-1", {"size": [-1]}),
    ("pointer:ret==-1,null", {"pointer": [-1, 0]}),
    ("real:ret==0.1", {"real": [1]}),
    ("s*:ret>1", {"size": [-1], "status": [1]}),
])
def test_fail_if(work: Workspace, condition: str, failed: dict[str, list[int]]) -> None:
    run = work.record("--fail-if", condition, "--source", "main.c", "-x", "main", "--",
                      work.build(RESULTS))
    found: dict[str, list[int]] = {}
    for call in run.calls:
        if call.get("fail"):
            found.setdefault(call["fn"], []).append(call["k"]["n"])
    assert found == failed


LARGE = PRELUDE + r"""
#include <string>
#include <vector>
struct wide { const char *name; long a, b, c; char pad[9000]; int last; };
KEEP void text(const char *accents, const char *bytes, const char *hex) { USE(accents); }
KEEP void shapes(wide *w, const std::vector<int> &numbers, const std::vector<std::string> &words,
                 const char *after) { USE(w); }
KEEP void block(const char *data, long size) { USE(data); }
int main() {
    static wide w = {"name", 1, 2, 3, "pad", 4};
    std::string data;
    for (int i = 0; i < 1 << 20; i++)
        data += char('a' + i % 23);
    text("ééééééééééééé", "a\xff", "0x1f");
    shapes(&w, std::vector<int>(5000, 7), std::vector<std::string>(50000, "word"), "after");
    block(data.data(), data.size());
    block(data.data(), -1);
}
"""


def record_large(work: Workspace, *options: str | int) -> Recording:
    return work.record("-f", "text", "-f", "shapes", "--buffer", "block:data[size]", *options, "--",
                       work.build(LARGE, "g++ -g", "main.cc"))


def snapshots(work: Workspace) -> list[Any]:
    return [json.loads(work.tracer("load", file).stdout)
            for file in (work.path / ".tracer").rglob("*.pkt")]


def test_max_value_cuts_every_kind(work: Workspace) -> None:
    text, shapes, block, negative = record_large(work, "--max-value", 12).calls
    assert text["k"] == {"accents": "é" * 12 + "…", "bytes": "a\\xff", "hex": "0x1f"}
    assert (text["lossy"], text["literal"]) == (["accents", "bytes"], ["0x1f"])
    assert without_addresses(shapes["k"]) == {
        "w": {"name": "nam…", "…": True}, "numbers": [7] * 6 + ["…"],
        "words": ["word", "word", "…"], "after": "after"}
    assert shapes["lossy"] == ["w", "numbers", "words"]
    assert block["k"]["data"] == "abcdefghijkl…"
    assert negative["k"]["data"] == {"?": "unknown length"}


def test_capture_max_cuts_every_kind(work: Workspace) -> None:
    text, shapes, block, _ = record_large(work, "--capture-max", 15).calls
    assert text["k"]["accents"] == "é" * 7 + "…"
    assert shapes["k"]["numbers"] == [7, 7, 7, "…"]
    assert shapes["k"]["w"]["…"] and shapes["k"]["after"] == "after"
    assert block["k"]["data"] == "abcdefghijklmno…"


def test_a_large_struct_leaves_room_for_its_strings(work: Workspace) -> None:
    shapes = record_large(work).calls[1]
    assert without_addresses(shapes["k"]["w"]) == {
        "name": "name", "a": 1, "b": 2, "c": 3, "pad": "pad", "…": True}


def test_a_megabyte_arrives_whole_in_a_snapshot(work: Workspace) -> None:
    record_large(work, "--capture-max", "1m", "--snapshot", "all")
    stored = snapshots(work)
    assert "".join(chr(ord("a") + i % 23) for i in range(1 << 20)) in stored
    assert {"name": "name", "a": 1, "b": 2, "c": 3, "pad": "pad", "last": 4} in stored
    assert [7] * 5000 in stored and "after" in stored
    [words] = [value for value in stored if isinstance(value, list) and value[0] == "word"]
    assert len(words) > 1000 and set(words[:-1]) == {"word"} and words[-1] == "…"
