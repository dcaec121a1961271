"""Debian's own programs, stripped as they come."""

import os
import signal
import socket
from collections import Counter

import pytest
from harness import Workspace, wait_for

pytestmark = pytest.mark.bpf


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def ask(port: int, request: bytes) -> bytes:
    """Empty if nothing listens yet."""
    try:
        with socket.create_connection(("127.0.0.1", port)) as connection:
            connection.sendall(request)
            return connection.makefile("rb").read()
    except ConnectionRefusedError:
        return b""


def test_sqlite_statements_match_its_own_trace(work: Workspace) -> None:
    statements = ["create table t(a, b);", *(f"insert into t values({n}, 'é{n}');" for n in range(20)),
                  "select count(*), max(b) from t;"]
    script = "\n".join([".trace own.txt", *statements, "select nonsense;", ""])
    plain = work.run("sqlite3", stdin=script)
    run = work.record("-q", "--signature", "int sqlite3_prepare_v2(void *db, const char *sql, int n)",
                      "--", "sqlite3", stdin=script)
    assert (run.status, run.stdout, run.stderr) == (plain.returncode, plain.stdout, plain.stderr)
    listed = (work.path / "own.txt").read_text().splitlines()
    assert set(statements) <= set(listed)
    assert set(statements) <= {call["k"]["sql"] for call in run.calls if call["r"] == 0}
    assert run.calls[-1]["k"]["sql"] == "select nonsense;" and run.calls[-1]["r"] == 1


def test_redis_counts_match_its_own_statistics(work: Workspace) -> None:
    port = free_port()
    server = work.start("redis-server", "--port", port, "--bind", "127.0.0.1", "--save", "")
    wait_for(lambda: ask(port, b"PING\r\nQUIT\r\n"), "redis")
    live = work.attach(server.pid, "-f", "setCommand", "-f", "incrCommand")
    work.shell(f"redis-benchmark -h 127.0.0.1 -p {port} -q -n 3000 -c 8 -t set,incr")
    run = live.finish(signal.SIGINT)
    statistics = ask(port, b"INFO commandstats\r\nQUIT\r\n").decode()
    counts = Counter(call["fn"] for call in run.calls if not call["open"])
    assert f"cmdstat_set:calls={counts['setCommand']}," in statistics
    assert f"cmdstat_incr:calls={counts['incrCommand']}," in statistics


def test_every_nginx_worker_also_after_a_reload(work: Workspace) -> None:
    port = free_port()
    work.write("nginx.conf", f"""
        daemon off; worker_processes 2; user root; pid nginx.pid; error_log error.log;
        events {{}}
        http {{ access_log off;
                server {{ listen 127.0.0.1:{port} reuseport; return 200 "$pid"; }} }}""")
    server = work.start("/usr/sbin/nginx", "-e", "error.log", "-p", work.path, "-c", "nginx.conf")
    request = b"GET / HTTP/1.0\r\n\r\n"
    try:
        wait_for(lambda: ask(port, request), "nginx")
        live = work.attach(server.pid, "-f", "ngx_http_handler")
        served: Counter[str] = Counter()

        def served_by(workers: int) -> bool:
            served[ask(port, request).split(b"\r\n\r\n")[1].decode()] += 1
            return len(served) == workers

        wait_for(lambda: served_by(2), "both workers")
        server.send_signal(signal.SIGHUP)
        wait_for(lambda: not any(os.path.exists(f"/proc/{pid}") for pid in served), "the reload")
        wait_for(lambda: served_by(4), "both new workers")
        run = live.finish(signal.SIGINT)
    finally:
        server.terminate()
        server.wait()
    assert Counter(call["th"].split(".")[0] for call in run.calls) == served


@pytest.mark.parametrize("disabled", ["", "multi_links"])
def test_stripped_program_shows_its_own_library_calls(work: Workspace, disabled: str) -> None:
    work.shell("git init -q .; echo .tracer > .gitignore")
    run = work.record("--", "git", "status", env={"TRACER_DISABLE": disabled})
    assert run.stdout == work.shell("git status")
    assert ".git/HEAD" in {str(call["k"].get("path"))[-9:] for call in run.calls}
    assert not {"malloc", "free", "strlen", "memcpy"} & {call["fn"] for call in run.calls}


def test_python_importing_sqlite(work: Workspace) -> None:
    script = "import sqlite3; print(sqlite3.connect(':memory:').execute('select 6 * 7').fetchone())"
    run = work.record("-f", "sqlite3_*", "--", "/usr/bin/python3", "-c", script)
    assert (run.status, run.stdout) == (0, "(42,)\n")
    skipped = {item["name"] for item in run.summary["skipped"] if run.by_perf_events}
    assert all(run.calls_of(name) or name in skipped for name in ("sqlite3_open_v2", "sqlite3_step"))
    assert run.summary["in_flight"] == 0


@pytest.mark.parametrize("command,text", [
    (["/usr/bin/python3", "-S", "-c", "print(sorted({3, 1, 2}))"], ""),
    (["gofmt"], "package  main\nfunc main( ){println( 1+2 )}\n"),
    (["apt-config", "dump", "APT::Architecture"], ""),
], ids=["python", "go", "c++"])
def test_output_is_unchanged_with_every_function(work: Workspace, command: list[str],
                                                 text: str) -> None:
    plain = work.run(*command, stdin=text)
    run = work.record("-q", "--no-chrome", "-f", "*", "--", *command, stdin=text)
    assert (run.status, run.stdout, run.stderr) == (0, plain.stdout, plain.stderr)
    assert run.summary["lost"] == 0 and run.summary["calls"] > 0
