"""Every call is found under its source name, wherever the names and types are kept."""

import http.server
import json
import socket
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field

import pytest
from harness import TRACER, Recording, Workspace

C_COMPILERS = ["gcc -O0", "gcc -O2", "clang -O0", "clang -O2 -fuse-ld=lld"]
CXX_COMPILERS = ["g++ -O0", "g++ -O2", "clang++ -O0", "clang++ -O2"]
BUILD_ID = "00112233445566778899aabbccddeeff"

PADDING = """
#include <stdio.h>
#include <string.h>
volatile int one = 1;
__attribute__((noinline)) int padding(const char *word, short column) {
    return column - (int)strlen(word) * one;
}
int main(void) { printf("%d\\n", padding("linked", 4)); }
"""


def results(recording: Recording) -> list[tuple[str, object]]:
    assert recording.status == 0, recording.stderr
    return [(call["fn"], call["r"]) for call in recording.calls]


def listed(work: Workspace, *words: str) -> list[str]:
    done = work.tracer("list", "--json", *words)
    assert done.returncode == 0, done.stderr
    return [function["name"] for function in json.loads(done.stdout)["functions"]]


def expect_padding(recording: Recording) -> None:
    assert results(recording) == [("padding", -2)]
    assert recording.calls[0]["k"] == {"word": "linked", "column": 4}


def build_split(work: Workspace, compiler: str = "gcc -O2") -> None:
    """Leaves a stripped ./prog and its prog.debug."""
    work.build(PADDING, f"{compiler} -g -Wl,--build-id=0x{BUILD_ID}")
    work.shell("objcopy --only-keep-debug prog prog.debug; strip prog")


@pytest.mark.bpf
@pytest.mark.parametrize("compiler", C_COMPILERS)
def test_clones_cold_parts_and_namesakes(work: Workspace, compiler: str) -> None:
    work.write("other.c", """
        __attribute__((cold)) long complain(long);
        __attribute__((noinline)) static long admit(long size) {
            if (size > 100) return complain(size) * 2;
            return size + 2;
        }
        long (*volatile other)(long) = admit;
    """)
    work.build("""
        extern long (*volatile other)(long);
        volatile long sink;
        __attribute__((cold, noinline)) long complain(long size) { return sink = size; }
        __attribute__((noinline)) static long admit(long limit, long size) {
            if (size > limit) return -complain(size);
            return size + 1;
        }
        int main(int argc, char **argv) {
            sink = admit(100, argc), sink = admit(100, argc * 500);
            sink = other(argc), sink = other(argc * 500);
        }
    """, f"{compiler} -g other.c")
    recording = work.record("-f", "admit*", "--", "./prog")
    assert results(recording) == [("admit", 2), ("admit", -500), ("admit", 3), ("admit", 1000)]
    assert [call["k"]["size"] for call in recording.calls] == [1, 500, 1, 500]
    assert all(call["parent"] is None for call in recording.calls)


@pytest.mark.bpf
def test_a_stripped_function_returns_from_its_cold_part(work: Workspace) -> None:
    work.write("lib.c", """
        __attribute__((cold, noipa)) static int complain(int size) { return size; }
        int admit(int size) { return size > 100 ? -complain(size) : complain == 0; }
    """)
    work.shell("gcc -O2 -shared -fPIC -o libadmit.so lib.c; nm libadmit.so | grep -q admit.cold;"
               "strip libadmit.so")
    work.build("int admit(int); int main(void) { admit(500); return admit(5); }",
               "gcc -Wl,--no-as-needed,-rpath,. -L. -ladmit")
    recording = work.record("--exits", "ret", "--signature", "int admit(int size)", "--", "./prog")
    assert results(recording) == [("admit", -500), ("admit", 0)]


@pytest.mark.bpf
@pytest.mark.parametrize("compiler", C_COMPILERS)
def test_versions_aliases_and_ifuncs(work: Workspace, compiler: str) -> None:
    work.write("fee.c", """
        int old_fee(int amount) { return amount / 10; }
        int new_fee(int amount) { return amount / 20; }
        __asm__(".symver old_fee, fee@V1\\n.symver new_fee, fee@@V2");
        int __shop_tax(int amount) { return amount / 5; }
        int tax(int) __attribute__((weak, alias("__shop_tax")));
        static int doubled(int amount) { return amount * 2; }
        void *pick(void) { return doubled; }
        int scale(int) __attribute__((ifunc("pick")));
    """)
    work.write("fee.map", "V1 { global: fee; *tax; scale; local: *; }; V2 { global: fee; } V1;")
    work.shell(f"{compiler} -g -shared -fPIC -o libfee.so fee.c -Wl,--version-script=fee.map")
    work.build("""
        int fee(int), legacy_fee(int), tax(int), scale(int);
        __asm__(".symver legacy_fee, fee@V1");
        int main(void) { legacy_fee(200), fee(600), tax(50), scale(4); }
    """, f"{compiler} -Wl,--no-as-needed,-rpath,. -L. -lfee")
    recording = work.record("-f", "fee", "-f", "libfee:*tax", "-f", "libfee:scale", "--", "./prog")
    assert results(recording) == [("fee", 20), ("fee", 30), ("tax", 10), ("scale", 8)]
    assert results(work.record("-f", "__shop_tax", "--", "./prog")) == [("__shop_tax", 10)]


@pytest.mark.bpf
@pytest.mark.parametrize("compiler", CXX_COMPILERS)
def test_cxx_names(work: Workspace, compiler: str) -> None:
    work.build("""
        #define KEEP __attribute__((noinline))
        volatile int one = 1;
        namespace shop {
        KEEP int price(int n) { return n * one; }
        KEEP int price(int n, int m) { return n * m * one; }
        template <typename T> KEEP T larger(T a, T b) { return (a < b ? b : a) * one; }
        __attribute__((abi_tag("v2"))) KEEP int tagged() { return 5 * one; }
        namespace { KEEP int hidden() { return 6 * one; } }
        struct First { virtual ~First() {} };
        struct Second { virtual int count() = 0; };
        struct Cart : First, Second {
            KEEP int operator()(int n) const { return n * one; }
            KEEP int count() override { return 8 * one; }
        };
        }
        int main() {
            using namespace shop;
            Cart cart;
            Second *volatile second = &cart;
            int sum = price(one);
            sum += price(one, 2);
            sum += larger<int>(3, one);
            sum += larger<long>(one, 4);
            sum += tagged();
            sum += hidden();
            sum += cart(7);
            return sum + second->count() - 36;
        }
    """, f"{compiler} -g", "main.cpp")
    names = ["price", "larger", "tagged", "hidden", "Cart::operator()", "Cart::count"]
    recording = work.record(*(f"--function=shop::{name}" for name in names), "--", "./prog")
    assert results(recording) == [
        ("shop::price", 1), ("shop::price", 2), ("shop::larger<int>", 3),
        ("shop::larger<long>", 4), ("shop::tagged", 5), ("shop::hidden", 6),
        ("shop::Cart::operator()", 7), ("shop::Cart::count", 8)]


@pytest.mark.bpf
@pytest.mark.parametrize("mangling", ["", "-C symbol-mangling-version=v0"])
def test_rust_names(work: Workspace, mangling: str) -> None:
    work.build("""
        struct Cart(i32);
        impl Cart { fn total(&self) -> i32 { self.0 } }
        mod tax { pub fn on(amount: i32) -> i32 { amount / 5 } }
        fn same<T>(value: T) -> T { value }
        fn main() { same(tax::on(Cart(50).total())); }
    """, f"rustc -g {mangling}", "shop.rs")
    recording = work.record(
        "-f", "shop::Cart::total", "-f", "shop::tax::on", "-f", "shop::same", "--", "./prog")
    assert [(name.split("<")[0], result) for name, result in results(recording)] == [
        ("shop::Cart::total", 50), ("shop::tax::on", 10), ("shop::same", 10)]


@pytest.mark.bpf
@pytest.mark.parametrize("mode, cgo", [("exe", ""), ("pie", ""), ("pie", 'import "C"')])
def test_stripped_go(work: Workspace, mode: str, cgo: str) -> None:
    work.build(f"package main\n{cgo}\n" + """
type Cart struct{ items int }
//go:noinline
func (c *Cart) Total() int { return same(c.items) }
//go:noinline
func same[T any](value T) T { return value }
func main() { println((&Cart{3}).Total()) }
""", f"go build -buildmode={mode} -ldflags='-s -w'", "main.go")
    recording = work.record("-f", "main.(*Cart).Total", "-f", "main.same", "--", "./prog")
    assert recording.status == 0 and "3" in recording.stderr.splitlines()
    assert [(call["fn"], call["parent"], call["open"]) for call in recording.calls] == [
        ("main.(*Cart).Total", None, False), ("main.same[...]", "main.(*Cart).Total", False)]


@pytest.mark.bpf
@pytest.mark.parametrize("compiler, compression",
                         zip(C_COMPILERS, ["none", "zlib", "zstd", "zstd"]))
def test_debuglink(work: Workspace, compiler: str, compression: str) -> None:
    build_split(work, compiler)
    work.shell(f"objcopy --compress-debug-sections={compression} prog.debug;"
               "objcopy --add-gnu-debuglink=prog.debug prog; mkdir bin; ln -s ../prog bin/link")
    expect_padding(work.record("-f", "padding", "--", "bin/link"))


def test_a_stale_debug_file_is_refused(work: Workspace) -> None:
    build_split(work)
    work.shell("objcopy --add-gnu-debuglink=prog.debug prog")
    assert "padding" in listed(work, "./prog")
    work.shell("gcc -O0 -g -o prog.debug main.c")
    done = work.tracer("list", "./prog", "-f", "padding")
    assert done.returncode == 2
    assert done.stderr.count("prog.debug: it is from another build of") == 1


@pytest.mark.bpf
def test_build_id_inside_a_container(work: Workspace) -> None:
    work.build(PADDING.replace("{ printf", '{ puts("ready"), fflush(0), getchar(), printf'),
               f"gcc -O2 -g -static -Wl,--build-id=0x{BUILD_ID}")
    directory = f"root/usr/lib/debug/.build-id/{BUILD_ID[:2]}"
    work.shell(f"mkdir -p {directory}; strip -o root/prog prog;"
               f"objcopy --only-keep-debug prog {directory}/{BUILD_ID[2:]}.debug; rm prog")
    program = work.start("unshare", "--mount", "--root=root", "/prog")
    assert program.stdout and program.stdout.readline() == "ready\n"
    live = work.attach(program.pid, "-f", "padding")
    assert program.communicate("\n")[0] == "-2\n"
    expect_padding(live.finish())


@pytest.mark.bpf
@pytest.mark.parametrize("compiler, loader", [
    ("gcc", "/lib64/ld-linux-x86-64.so.2"),
    ("gcc -no-pie", "/lib64/ld-linux-x86-64.so.2 --inhibit-cache --library-path /lib --argv0 shop"),
    ("musl-gcc", "/lib/ld-musl-x86_64.so.1 --"),
])
@pytest.mark.parametrize("wrapper", [[], ["env"]])
def test_started_through_the_loader(work: Workspace, compiler: str, loader: str,
                                    wrapper: list[str]) -> None:
    work.build(PADDING, f"{compiler} -O2 -g")
    recording = work.record("--", *wrapper, *loader.split(), "./prog")
    files = {line["fn"]: line["file"] for line in recording.lines("fn")}
    assert [name for name, file in files.items() if file.endswith("/prog")] == ["main", "padding"]
    assert not any("/ld-" in file for file in files.values())
    assert [(call["k"]["word"], call["r"]) for call in recording.calls_of("padding")] == [("linked", -2)]


@pytest.mark.bpf
def test_attached_to_a_program_that_the_loader_started(work: Workspace) -> None:
    waiting = '{ chdir("/"), puts("ready"), fflush(0), getchar(), printf'
    work.build(PADDING.replace("{ printf", waiting), "gcc -O2 -g -include unistd.h")
    program = work.start("/lib64/ld-linux-x86-64.so.2", "./prog")
    assert program.stdout and program.stdout.readline() == "ready\n"
    live = work.attach(program.pid)
    assert program.communicate("\n")[0] == "-2\n"
    expect_padding(live.finish())


@pytest.mark.bpf
def test_a_stripped_program_that_the_loader_starts(work: Workspace) -> None:
    work.build('#include <unistd.h>\nint main(void) { return access("absent", 0) + 1; }', "gcc -s")
    assert results(work.record("--", "/lib64/ld-linux-x86-64.so.2", "./prog")) == [("access", -1)]


@pytest.mark.bpf
def test_a_program_and_its_libraries_in_memory_files_of_one_name(work: Workspace) -> None:
    for factor in (3, 5):
        work.write("codec.c", f"int encode(int n) {{ return n * {factor}; }}")
        work.shell(f"gcc -g -shared -fPIC -o codec{factor} codec.c")
    work.build(r"""
        #include <dlfcn.h>
        #include <fcntl.h>
        #include <stdio.h>
        #include <sys/mman.h>
        #include <sys/sendfile.h>
        #include <unistd.h>
        static int in_memory(const char *path) {
            int from = open(path, O_RDONLY), to = memfd_create("packed", 0);
            while (sendfile(to, from, NULL, 1 << 20) > 0) {}
            return to;
        }
        int main(int argc, char **argv) {
            if (argc == 1)
                fexecve(in_memory("prog"), (char *[]){"prog", "codec3", "codec5", NULL}, environ);
            for (int i = 1; i < argc; i++) {
                char path[32];
                sprintf(path, "/proc/self/fd/%d", in_memory(argv[i]));
                ((int (*)(int))dlsym(dlopen(path, RTLD_NOW), "encode"))(7);
            }
        }
    """, "gcc -g -D_GNU_SOURCE")
    recording = work.record("-f", "main", "-f", "encode", "--", "./prog")
    assert [call["k"]["argc"] for call in recording.calls_of("main")] == [1, 3]
    assert [(call["k"], call["r"]) for call in recording.calls_of("encode")] == [
        ({"n": 7}, 21), ({"n": 7}, 35)]


@pytest.mark.bpf
def test_more_programs_than_descriptors(work: Workspace) -> None:
    work.build(PADDING)
    work.shell("tee $(seq -f copy%g 300) < prog > /dev/null; chmod +x copy*")
    done = work.run("prlimit", "--nofile=256", TRACER, "run", "-f", "padding", "--",
                    "sh", "-c", "for program in copy* copy1; do ./$program; done")
    assert done.returncode == 0, done.stderr
    recording = Recording(work.runs().pop(), 0, done.stdout, done.stderr)
    assert not recording.lines("gap"), done.stderr
    assert [(call["k"]["word"], call["r"]) for call in recording.calls] == [("linked", -2)] * 301


@pytest.mark.parametrize("flags", ["", "-Wl,-z,now", "-fno-plt -no-pie"])
def test_the_stubs_of_mold_are_no_functions(work: Workspace, flags: str) -> None:
    work.build(PADDING, f"gcc -O2 -g -fuse-ld=mold {flags}")
    assert sorted(listed(work, "./prog")) == ["main", "padding"]


@pytest.mark.bpf
def test_libc_names_musl_too(work: Workspace) -> None:
    work.build('#include <unistd.h>\nint main(void) { return access("absent", 0) + 1; }', "musl-gcc")
    recording = work.record("-f", "libc:access", "--", "./prog")
    assert results(recording) == [("access", -1)]
    assert recording.calls[0]["k"]["path"] == "absent"


@pytest.mark.bpf
@pytest.mark.parametrize("name", ["./v1:2 [a]/shop:3", "shop:3"])
def test_colons_in_a_path(work: Workspace, name: str) -> None:
    work.build(PADDING)
    work.shell("mkdir 'v1:2 [a]'; mv prog 'v1:2 [a]/shop:3'")
    recording = work.record("-f", f"{name}:padding", "--tag", f"{name}:padding:word",
                            "--", "./v1:2 [a]/shop:3")
    expect_padding(recording)


def test_colons_in_a_name(work: Workspace) -> None:
    work.build("""package main
type pair struct { name string; count int; other string }
var seen = map[any]bool{pair{}: true}
func main() { println(len(seen)) }
""", "go build", "main.go")
    [name] = listed(work, "./prog", "-f", "prog:type*eq.main.pair")
    assert listed(work, "./prog", "-f", f"prog:{name}") == [name]


@pytest.mark.bpf
def test_frames_described_with_signed_offsets(work: Workspace) -> None:
    """As Zig's own code generator writes them: DW_CFA_def_cfa_sf and DW_CFA_def_cfa_offset_sf."""
    work.write("twice.s", """
        .globl twice; .type twice, @function
        twice: .cfi_startproc
        .cfi_escape 0x12, 7, 0x7f, 0x13, 0x7f
        lea (%rdi,%rdi), %eax; ret
        .cfi_endproc; .size twice, . - twice
        .section .note.GNU-stack
    """)
    work.build("int twice(int); int main(void) { return twice(21) - 42; }", "gcc twice.s")
    assert results(work.record("--signature", "int twice(int n)", "--", "./prog")) == [("twice", 42)]


@pytest.mark.bpf
@pytest.mark.parametrize("preparation, cause", [
    ("strip --strip-debug prog",
     f"none was found at /usr/lib/debug/.build-id/{BUILD_ID[:2]}/{BUILD_ID[2:]}.debug"),
    ("objcopy --only-keep-debug prog gone; objcopy -g --add-gnu-debuglink=gone prog; rm gone",
     "or as gone beside it, in .debug or under /usr/lib/debug"),
    ("gcc -O2 -g1 -o prog main.c", "/prog does not describe them"),
])
def test_missing_types_are_explained_once(work: Workspace, preparation: str, cause: str) -> None:
    work.build(PADDING, f"gcc -O2 -g -Wl,--build-id=0x{BUILD_ID}")
    work.shell(preparation)
    recording = work.record("-f", "padding", "--", "sh", "-c", "./prog; ./prog")
    assert recording.stderr.count("no types for padding in") == 1
    assert cause in recording.stderr
    assert [call["a"][1] for call in recording.calls] == [4, 4]
    assert work.tracer("report", "--format", "tree").stdout.count("(raw registers)") == 2


@pytest.mark.bpf
def test_options_that_need_missing_types_are_refused(work: Workspace) -> None:
    work.build("""package main
import "errors"
//go:noinline
func get(id int) (*int, error) { if id == 99 { return nil, errors.New("none") }; return &id, nil }
func main() { get(1); get(99) }
""", "go build -ldflags=-w", "main.go")
    for option, complaint in [("--fail-if=main.get:ret!=null", "this needs the types of main.get"),
                              ("--tag=main.get:id", "it has no type information")]:
        done = work.tracer("run", option, "--", "./prog")
        assert done.returncode == 125 and complaint in done.stderr

    recording = work.record("-f", "main.get", "--fail-if", "ret!=null", "--", "./prog")
    assert "--fail-if is not applied to them" in recording.stderr
    assert len(recording.calls) == 2 and not any(call.get("fail") for call in recording.calls)


@dataclass
class DebugServer:
    """Speaks the debuginfod protocol on loopback."""

    environment: dict[str, str] = field(default_factory=dict)
    requests: list[str] = field(default_factory=list)
    failure: int | None = None  # the HTTP status of every answer


@pytest.fixture
def server(work: Workspace) -> Iterator[DebugServer]:
    state = DebugServer()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            state.requests.append(self.path)
            if state.failure:
                self.send_error(state.failure)
                return
            known = self.path == f"/buildid/{BUILD_ID}/debuginfo"
            body = (work.path / "prog.debug").read_bytes() if known else b""
            self.send_response(200 if known else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{listener.server_port}"
        state.environment = {"DEBUGINFOD_URLS": url, "no_proxy": "127.0.0.1"}
        yield state
        listener.shutdown()


@pytest.mark.bpf
def test_debuginfod_is_asked_only_on_request_and_once(work: Workspace, server: DebugServer) -> None:
    build_split(work)
    words = ("-f", "padding", "--", "./prog")
    assert not work.record(*words, env=server.environment).calls
    assert not server.requests

    for _ in range(2):
        expect_padding(work.record("--debuginfod", *words, env=server.environment))
    assert sum(BUILD_ID in request for request in server.requests) == 1
    cached = work.path / f".tracer/__local/node0/cache/{BUILD_ID}.debug"
    assert cached.stat().st_mode & 0o777 == 0o600


@pytest.mark.bpf
def test_debuginfod_failures_are_explained(work: Workspace, server: DebugServer) -> None:
    build_split(work)
    words = ("--debuginfod", "-f", "padding", "--", "./prog")
    recording = work.record(*words, env={"DEBUGINFOD_URLS": ""})
    assert recording.stderr.count("DEBUGINFOD_URLS is not set") == 1

    work.shell("gcc -O0 -g -o prog.debug main.c")
    recording = work.record(*words, env=server.environment)
    assert "from another build" in recording.stderr
    assert recording.stdout == "-2\n" and not recording.calls
    assert not list(work.path.glob(f".tracer/**/{BUILD_ID}*"))


def test_a_failing_debuginfod_server_is_named(work: Workspace, server: DebugServer) -> None:
    def ask(host: str) -> str:
        environment = server.environment | {"DEBUGINFOD_URLS": f"http://me:secret@{host}"}
        stderr = work.tracer("list", "--debuginfod", "./prog", env=environment).stderr
        assert "secret" not in stderr
        return stderr

    build_split(work)
    server.failure = 503
    host = server.environment["DEBUGINFOD_URLS"].removeprefix("http://")
    assert f"{host} did not give build id {BUILD_ID}" in ask(host)
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{not_listening.getsockname()[1]}"
        assert f"asking {host} for build id {BUILD_ID} failed: Connection refused" in ask(host)


@pytest.mark.parametrize("make, complaint", [
    ("echo text > bad", "bad is not an ELF file"),
    (": > bad", "bad is not an ELF file"),
    ("gcc -m32 -nostdlib -static -Wl,-e,main -o bad main.c", "bad is a 32-bit file"),
    ("cp prog bad; printf '\\267' | dd of=bad bs=1 seek=18 conv=notrunc",
     "bad is for another CPU"),
    ("gcc -c -o bad main.c", "bad is an object file"),
    ("head -c 2000 prog > bad", "bad is cut short"),
    ("head -c 20 prog > bad", "bad is cut short"),
])
def test_unusable_files(work: Workspace, make: str, complaint: str) -> None:
    work.build("int main(void) { return 0; }")
    work.shell(make)
    done = work.tracer("list", "./bad")
    assert done.returncode == 2
    assert complaint in done.stderr
