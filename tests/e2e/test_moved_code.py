"""A program that copies, moves or patches its own code survives, and the record says what it lacks."""

import signal

import pytest
from harness import Recording, Workspace
from programs import tell

pytestmark = pytest.mark.bpf

# `score` and its neighbours have pages of their own, which `move` treats as its argument says.
MOVER = r"""
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define HOT __attribute__((noipa, section("hot")))
extern char __start_hot[], __stop_hot[];
HOT __attribute__((aligned(4096))) long score(long n) {
    long total = 1;
    for (volatile long i = 0; i < 7; i++) total += n;
    return total;
}
HOT long tiny(long n) { return n; }
HOT long twice(long n) { return score(tiny(n)) * 2; }
__asm__(".section hot,\"ax\"\n.subsection 1\n.balign 4096\n.text");

__attribute__((noipa)) long stays(long n) { return -n; }

enum { RX = PROT_READ | PROT_EXEC, RW = PROT_READ | PROT_WRITE, RWX = RW | RX };
static void *anonymous(void *at, long size, int rights) {
    return mmap(at, size, rights, MAP_PRIVATE | MAP_ANONYMOUS | (at ? MAP_FIXED : 0), -1, 0);
}

static void move(const char *how) {
    char *code = __start_hot;
    long size = __stop_hot - code;
#define IS(name) !strcmp(how, name)
    if (IS("mremap") || IS("mremap-rwx")) {
        char *copy = memcpy(anonymous(0, size, IS("mremap") ? RW : RWX), code, size);
        if (IS("mremap")) mprotect(copy, size, RX);
        mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, code);
    } else if (IS("mmap") || IS("mmap-rwx") || IS("munmap")) {
        char *spare = memcpy((char *)malloc(size + 3) + 3, code, size);
        if (IS("munmap")) munmap(code, size);
        memcpy(anonymous(code, size, IS("mmap-rwx") ? RWX : RW), spare, size);
        if (!IS("mmap-rwx")) mprotect(code, size, RX);
    } else if (IS("memfd")) {
        int fd = memfd_create("code", 0);
        write(fd, code, size);
        mmap(code, size, RX, MAP_SHARED | MAP_FIXED, fd, 0);
    } else if (IS("mprotect")) {
        char *spare = memcpy(malloc(size), code, size);
        mprotect(code, size, RWX);
        memcpy(code, spare, size);
    } else if (IS("discard")) {
        madvise(code, size, MADV_DONTNEED);
    } else if (IS("elsewhere")) {
        char *copy = memcpy(anonymous(0, size, RW), score, (char *)tiny - (char *)score);
        mprotect(copy, size, RX);
        printf("%ld\n", ((long (*)(long))copy)(5));
    }
}

static void *keep_calling(void *unused) {
    for (;; usleep(100)) if (twice(3) != 44) abort();
}

int main(int argc, char **argv) {
    setlinebuf(stdout);
    pthread_t thread;
    if (argc > 2) pthread_create(&thread, 0, keep_calling, 0), usleep(5000);
    printf("%ld\n", score(1));
    move(argv[1]);
    for (char line[64]; puts("ok"), fgets(line, sizeof line, stdin);) stays(twice(2));
    printf("%ld\n", stays(twice(2)));
}
"""
BUILD = "gcc -O2 -g -w -fno-toplevel-reorder"


def results(run: Recording, name: str) -> list[int]:
    return [call["r"] for call in run.calls_of(name)]


@pytest.mark.parametrize("how,cause", [
    *((how, "moved") for how in ("mremap", "mremap-rwx", "mmap", "mmap-rwx", "munmap", "memfd")),
    ("mprotect", "writable")])
def test_program_survives_and_the_loss_is_said(work: Workspace, how: str, cause: str) -> None:
    run = work.record("--", work.build(MOVER, BUILD), how)
    assert (run.status, run.stdout) == (0, "8\nok\n-30\n")
    assert (results(run, "score"), results(run, "stays"), results(run, "main")) == ([8], [-30], [0])
    (gap,) = run.lines("gap")
    assert cause in gap["why"] and "3 of the selected" in gap["why"] and "d" not in gap
    assert gap["why"] in run.stderr


@pytest.mark.parametrize("how", ["mremap", "mremap-rwx"])
def test_other_threads_run_the_code_while_it_is_moved(work: Workspace, how: str) -> None:
    run = work.record("--", work.build(MOVER, BUILD), how, "threaded")
    assert (run.status, run.stdout) == (0, "8\nok\n-30\n")


def test_copy_that_runs_at_another_address(work: Workspace) -> None:
    run = work.record("--", work.build(MOVER, BUILD), "elsewhere")
    assert (run.status, run.stdout) == (0, "8\n36\nok\n-30\n")
    assert results(run, "score") == [8, 15]


def test_probes_come_back_after_the_pages_are_discarded(work: Workspace) -> None:
    run = work.record("--", work.build(MOVER, BUILD), "discard")
    assert results(run, "score") == [8, 15] and not run.lines("gap")


@pytest.mark.parametrize("how,words", [("mmap", "huge pages"), ("mprotect", "patching")])
def test_attach_afterwards_says_so_at_once(work: Workspace, how: str, words: str) -> None:
    server = work.start(work.build(MOVER, BUILD), how)
    assert [server.stdout.readline() for _ in range(2)] == ["8\n", "ok\n"]
    live = work.attach(server.pid, "-f", "score", "-f", "stays")
    assert "1 of the selected" in live.log.read_text() and words in live.log.read_text()
    tell(server, "")
    run = live.finish(signal.SIGINT)
    assert [(call["fn"], call["r"]) for call in run.calls] == [("stays", -30)]
    assert [gap["pid"] for gap in run.lines("gap")] == [server.pid]


def test_library_that_is_moved_whole_before_the_attach(work: Workspace) -> None:
    work.write("plugin.c", "int answer(int n) { return n + 1; }")
    work.shell("gcc -O2 -g -shared -fPIC -o plugin.so plugin.c")
    server = work.start(work.build(r"""
        #define _GNU_SOURCE
        #include <dlfcn.h>
        #include <stdio.h>
        #include <string.h>
        #include <sys/mman.h>
        int main(void) {
            char *page = (char *)((long)dlsym(dlopen("./plugin.so", RTLD_NOW), "answer") & -4096);
            char *copy = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            mprotect(memcpy(copy, page, 4096), 4096, PROT_READ | PROT_EXEC);
            mremap(copy, 4096, 4096, MREMAP_MAYMOVE | MREMAP_FIXED, page);
            puts("ok"), fflush(stdout), getchar();
        }"""))
    server.stdout.readline()
    run = work.attach(server.pid, "-f", "answer").finish(signal.SIGINT)
    assert "moved code of" in run.lines("gap")[0]["why"] and "plugin.so" in run.stderr
