"""The order in which functions are taken when a program has too many. Nothing here records."""

import json

import pytest
from toolchains import newest


def ranks(work, *words):
    done = work.tracer("list", "--json", *words)
    assert done.returncode == 0, done.stderr
    return {function["name"]: function["rank"] for function in json.loads(done.stdout)["functions"]}


def assert_in_order(rank, *names):
    assert all(rank[a] < rank[b] for a, b in zip(names, names[1:])), rank


def body(statement, count):
    """Enough code to outrank a small function of the same origin."""
    return "\n".join(statement.replace("N", str(n)) for n in range(count))


LAYERS = f"""
volatile int sum;
#define KEEP __attribute__((noipa))
KEEP void helper(int n) {{ {body("sum += n * N;", 20)} }}
KEEP void parse(void) {{ {body("helper(N);", 20)} }}
KEEP void reply(void) {{ {body("helper(N + 1);", 10)} }}
KEEP void serve(void) {{ parse(); reply(); sum++; }}
int main(void) {{ serve(); return 0; }}
"""


@pytest.mark.parametrize("compiler", ["gcc -O0", "gcc -O2 -g", "gcc -O2 -static"])
def test_outer_functions_come_before_a_larger_helper(work, compiler):
    rank = ranks(work, work.build(LAYERS, compiler), "-f", "*")
    assert_in_order(rank, "main", "serve", "parse", "reply", "helper")


def test_calls_through_a_librarys_own_stubs_count(work):
    rank = ranks(work, work.build(LAYERS, "gcc -O2 -shared -fPIC"), "-f", "*")
    assert_in_order(rank, "serve", "parse", "reply", "helper")


def test_only_a_function_named_exactly_has_rank_0(work):
    rank = ranks(work, work.build(LAYERS), "-f", "*", "-f", "helper")
    assert [name for name in rank if rank[name] == 0] == ["helper"]


def test_vendored_c_comes_last(work):
    work.write("third_party/zip/zip.c", f"volatile int z; void zip(void) {{ {body('z += N;', 99)} }}")
    work.write("src/main.c", "void zip(void); void own(void) {} int main(void) { own(); zip(); }")
    work.shell("gcc -g -o prog src/main.c third_party/zip/zip.c")
    assert_in_order(ranks(work, "./prog"), "own", "zip")


def test_what_the_program_calls_in_a_dependency_comes_before_the_rest_of_it(work):
    work.write("vendor/zip.c", f"volatile int z; void unused(void) {{ {body('z += N;', 20)} }}\n"
                               f"void called(void) {{ {body('z += N;', 2)} }}")
    work.write("main.c", "void called(void); int main(void) { called(); }")
    work.shell("gcc -g -o prog main.c vendor/zip.c")
    assert_in_order(ranks(work, "./prog"), "called", "unused")


def test_a_program_that_itself_lies_in_a_vendor_folder_is_its_own(work):
    work.write("vendor/app/deps/zip.c", f"volatile int z; void zip(void) {{ {body('z += N;', 99)} }}")
    work.write("vendor/app/main.c", "void zip(void); void own(void) {} int main(void) { zip(); }")
    work.shell("gcc -g -o prog $PWD/vendor/app/main.c $PWD/vendor/app/deps/zip.c")
    assert_in_order(ranks(work, "./prog"), "own", "zip")


@pytest.mark.parametrize("flags", ["", "-ldflags='-s -w'"])
def test_go_main_module_comes_before_its_dependencies(work, flags):
    work.write("dep/go.mod", "module example.com/dep\ngo 1.19")
    work.write("dep/dep.go", f"package dep\nvar S [99]int\nfunc Big() {{\n{body('S[N] += 3', 99)}\n}}")
    work.write("app/go.mod", "module example.com/app\ngo 1.19\nrequire example.com/dep v1.0.0\n"
                             "replace example.com/dep => ../dep")
    work.write("app/store/store.go", "package store\nvar N int\nfunc Small() { N++ }")
    work.write("app/main.go", 'package main\nimport ("example.com/dep"; "example.com/app/store")\n'
                              "func main() { dep.Big(); store.Small() }")
    work.shell(f"cd app; GOPROXY=off {newest('go')} build -gcflags=example.com/...=-l {flags} -o ../prog")
    assert_in_order(ranks(work, "./prog"),
                    "main.main", "example.com/app/store.Small", "example.com/dep.Big")


def test_the_c_code_of_gos_own_packages_is_not_the_programs(work):
    program = work.build('package main\nimport "os/user"\nfunc main() { user.Current() }', "go build", "main.go")
    assert "runtime/cgo(.text)" in work.shell(f"nm {program}")
    assert list(ranks(work, program)) == ["main.main"]


# A crate is known by the paths in its panic messages, or if it has none, by DWARF.
@pytest.mark.parametrize(("statement", "flags"), [("v[N] += 1;", ""), ("v[N] = 1;", "-g")])
def test_rust_own_crate_comes_before_its_workspace_and_its_dependencies(work, statement, flags):
    def library(count):
        return f"pub fn run(v: &mut [u32; 99]) {{ {body(statement, count)} }}"

    work.write("registry/fetched-1.2.3/src/lib.rs", library(99))
    work.write("member/src/lib.rs", library(30))
    work.write("src/main.rs", "fn small() {}\n"
               "fn main() { small(); member::run(&mut [0; 99]); fetched::run(&mut [0; 99]); }")
    rustc = f"rustc {flags} --crate-type lib --crate-name"
    work.shell(f"{rustc} fetched $PWD/registry/fetched-1.2.3/src/lib.rs\n"
               f"{rustc} member member/src/lib.rs\n"
               "rustc --edition 2021 --crate-name app -o prog src/main.rs "
               "--extern fetched=libfetched.rlib --extern member=libmember.rlib")
    assert_in_order(ranks(work, "./prog"), "app::main", "app::small", "member::run", "fetched::run")


@pytest.mark.parametrize(("library", "ballast", "chosen"), [
    ("libprog-core", 1 << 20, True), ("libprog-core", 1, False), ("libprogress", 1 << 20, False)])
def test_a_thin_program_stands_for_the_library_of_its_name(work, library, ballast, chosen):
    work.write("core.c", f"char ballast[{ballast}] = {{1}};\n"
                         "static int inner(void) { return 0; } int start(void) { return inner(); }")
    work.write("main.c", "int start(void); int main(void) { return start(); }")
    work.shell(f"gcc -shared -fPIC -o {library}.so core.c\n"
               f"gcc -o prog main.c ./{library}.so -Wl,-rpath,'$ORIGIN'")
    assert set(ranks(work, "./prog")) == ({"main", "start", "inner"} if chosen else {"main"})
