"""A program that maps a probed file as data reads the file's own bytes, and no breakpoint."""

import signal
from pathlib import Path

import pytest
from harness import Workspace, wait_for
from programs import tell

pytestmark = pytest.mark.bpf

COMMON = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static char *own_bytes;
static long size;

__attribute__((noipa)) long work(long n) { return 2 * n + 1; }

static int open_and_read(const char *path) {
    int fd = open(path, O_RDONLY);
    size = lseek(fd, 0, SEEK_END);
    pread(fd, own_bytes = malloc(size), size, 0);
    return fd;
}

static long differences(const volatile char *view) {
    long count = 0;
    for (long i = 0; i < size; i++) count += view[i] != own_bytes[i];
    return count;
}
"""

MAPPER = COMMON + r"""
int main(int argc, char **argv) {
    int fd = open_and_read(argv[1]);
    const char *how = argv[2];
    int rights = !strcmp(how, "executable") ? PROT_READ | PROT_EXEC : !strcmp(how, "hidden") ? 0 : PROT_READ;
    char *view = mmap(0, !strcmp(how, "grown") ? 4096 : size, rights, MAP_PRIVATE, fd, 0);
    if (!strcmp(how, "hidden")) mprotect(view, size, PROT_READ);
    if (!strcmp(how, "grown")) view = mremap(view, 4096, size, MREMAP_MAYMOVE);
    if (!strcmp(how, "forked") && fork()) return wait(0) < 0;
    if (!strcmp(how, "relinked")) dlopen("libstdc++.so.6", RTLD_NOW);
    printf("%ld %ld\n", differences(view), work(20));
}
"""


@pytest.mark.parametrize("how", ["plain", "executable", "hidden", "grown", "forked", "relinked"])
@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_own_file(work: Workspace, how: str, linker: str) -> None:
    program = work.build(MAPPER, f"gcc -O1 -g -fuse-ld={linker}")
    run = work.record("--", program, "prog", how)
    assert run.stdout == "0 41\n" and not run.lines("gap")
    assert [call["r"] for call in run.calls_of("work")] == [41]


@pytest.mark.parametrize("library", ["libc.so.6", "ld-linux-x86-64.so.2"])
def test_the_c_library_and_the_loader(work: Workspace, library: str) -> None:
    path = Path(work.shell(f"gcc -print-file-name={library}").strip()).resolve()
    run = work.record("-f", "libc:malloc", "-f", "ld-linux:__tls_get_addr", "--", work.build(MAPPER),
                      path, "plain")
    assert run.stdout == "0 41\n" and run.calls_of("malloc") and not run.lines("gap")


def test_child_maps_the_file_of_its_probed_parent(work: Workspace) -> None:
    """The parent's links are still closing in the child when that begins to read."""
    work.shell("git init -q .")
    functions = "".join(f"__attribute__((noipa)) int f{n}(void) {{ return {n}; }}" for n in range(2000))
    program = work.build(functions + """
        #include <unistd.h>
        int main(void) { execlp("git", "git", "hash-object", "prog", NULL); }""".replace("#", "\n#"), "gcc")
    assert work.record("-f", "f[0-9]*", "--", program).stdout == work.shell("git hash-object prog")


READER = COMMON + r"""
static volatile char *view;
static _Atomic long seen;
static void *read_on(void *pause) {
    for (;; pause ? usleep(200) : 0) seen += differences(view);
}
int main(void) {
    view = mmap(0, (open_and_read("prog"), size), PROT_READ, MAP_PRIVATE, open("prog", O_RDONLY), 0);
    pthread_t thread;
    pthread_create(&thread, 0, read_on, 0);
    pthread_create(&thread, 0, read_on, &thread);
    setlinebuf(stdout);
    for (char line[64]; puts("ok"), fgets(line, sizeof line, stdin);) work(atol(line));
    printf("%ld\n", seen);
}
"""


def test_threads_that_are_reading_it_when_the_probes_go_in(work: Workspace) -> None:
    server = work.start(work.build(READER))
    server.stdout.readline()
    live = work.attach(server.pid, "-f", "work")
    for n in range(3):
        tell(server, str(n))
        assert work.tracer("ctl", "pause").returncode == work.tracer("ctl", "resume").returncode == 0
    run = live.finish(signal.SIGINT)
    assert server.communicate("")[0] == "0\n"
    assert [call["r"] for call in run.calls] == [1, 3, 5] and not run.lines("gap")


def test_file_gets_no_probes_where_its_readers_cannot_be_stopped(work: Workspace) -> None:
    server = work.start(work.build(READER))
    server.stdout.readline()
    live = work.attach(server.pid, "-f", "work", env={"TRACER_DISABLE": "ptrace"})
    tell(server, "1")
    wait_for(lambda: "mapped as data" in live.log.read_text(), "the message")
    run = live.finish(signal.SIGINT)
    assert server.communicate("")[0] == "0\n"
    assert not run.calls and "mapped as data" in run.lines("gap")[0]["why"]


def test_second_copy_of_a_library_keeps_its_probes(work: Workspace) -> None:
    work.write("plugin.c", "int answer(int n) { return n + 1; }")
    work.shell("gcc -O2 -g -shared -fPIC -o plugin.so plugin.c")
    run = work.record("-f", "answer", "--", work.build(COMMON + """
        int main(void) {
            int (*first)(int) = dlsym(dlopen("./plugin.so", RTLD_NOW), "answer");
            int (*second)(int) = dlsym(dlmopen(LM_ID_NEWLM, "./plugin.so", RTLD_NOW), "answer");
            return first == second || first(1) + second(10) != 13;
        }"""))
    assert run.status == 0 and sorted(call["r"] for call in run.calls) == [2, 11]
