"""Programs that several test files trace."""

import subprocess

from harness import Workspace

# Obeys one command a line, and answers each with "ok":
#   w N   calls work(i) for i from 0 to N-1
#   h N   calls hold(N), which reads commands until it gets r
SERVER = r"""
#include <stdio.h>

static int serve(void);

__attribute__((noipa)) long work(long i) { return printf("%s", "") + 2 * i + 1; }

__attribute__((noipa)) int hold(long ticket) {
    puts("ok");
    return serve() + (int)ticket;
}

static int serve(void) {
    char line[64];
    for (long count; fgets(line, sizeof line, stdin) && line[0] != 'r'; puts("ok")) {
        if (sscanf(line, "w %ld", &count) == 1)
            for (long i = 0; i < count; i++)
                work(i);
        if (sscanf(line, "h %ld", &count) == 1)
            hold(count);
    }
    return 0;
}

int main(void) {
    setlinebuf(stdout);
    puts("ok");
    return serve();
}
"""


def tell(server: subprocess.Popen[str], command: str) -> None:
    server.stdin.write(command + "\n")
    server.stdin.flush()
    assert server.stdout.readline() == "ok\n"


def start_server(work: Workspace) -> subprocess.Popen[str]:
    server = work.start(work.build(SERVER))
    assert server.stdout.readline() == "ok\n"
    return server


def breakpoints(pid: int) -> int:
    """How many bytes of the main program's code differ from its file."""
    with open(f"/proc/{pid}/maps") as maps:
        span, _, offset, *_ = next(line for line in maps if " r-xp " in line).split()
    start, end = (int(address, 16) for address in span.split("-"))
    with open(f"/proc/{pid}/mem", "rb") as memory, open(f"/proc/{pid}/exe", "rb") as file:
        memory.seek(start)
        file.seek(int(offset, 16))
        return sum(a != b for a, b in zip(memory.read(end - start), file.read(end - start)))
