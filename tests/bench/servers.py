"""Rows that attach to a running server with no flags."""

import re
import shutil
import socket
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from measure import Failed, Trial, cell, ratios, run, running, wait_until
from table import spread
from tools import (PERF_RECORD, Bench, Recording, Row, build_with_functions, forget_recordings, need,
                   printing_script, read_recording)
from whole_programs import judge_footprint

MEASURED_SECONDS = 5
DETACH_LIMIT_SECONDS = 30
AS_NOBODY = ("setpriv", "--reuid", "nobody", "--regid", "nogroup", "--clear-groups")

NGINX_CONFIGURATION = """\
daemon off; worker_processes 1; pid nginx.pid;
events {{}}
http {{ access_log off; server {{ listen 127.0.0.1:{port}; root .; }} }}
"""


@dataclass
class Server:
    pid: int
    # Keeps it under load for so many seconds from now, and returns its requests a second.
    throughput: Callable[[int], float]

    def pids(self) -> str:
        children = Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split()
        return ",".join([str(self.pid), *children])


Start = Callable[[Path], AbstractContextManager[Server]]


def postgres_program(name: str) -> Path:
    return need(max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), default=name))


def pgbench_throughput(log: Path, seconds: int) -> float:
    """From the lines that pgbench writes at the end of each second. It returns just after one, so
    that the next measurement starts with a whole second."""
    first_end = time.time() + 0.5

    def rates() -> list[float]:
        lines = re.findall(r"progress: ([\d.]+) s, ([\d.]+) tps", log.read_text())
        return [float(rate) for end, rate in lines if float(end) > first_end]

    wait_until("pgbench reports", lambda: len(rates()) >= seconds)
    return statistics.mean(rates()[:seconds])


@contextmanager
def postgres(executable: Path) -> Iterator[Server]:
    data = Path("postgres-data").resolve()
    client = ("-h", str(data), "-U", "nobody")
    if is_new := not data.exists():
        data.mkdir()
        shutil.chown(data, "nobody")
        run(*AS_NOBODY, postgres_program("initdb"), "--no-sync", "--auth=trust", "--locale=C", data)
    with running(*AS_NOBODY, executable, "-D", data, "-k", data, "-c", "listen_addresses=",
                 "-c", "fsync=off") as server:
        try:
            wait_until("postgres answers", lambda: not subprocess.call(
                [postgres_program("pg_isready"), "-q", "-d", "postgres", *client]))
            pgbench = (postgres_program("pgbench"), *client)
            if is_new:
                run(*pgbench, "--initialize", "--scale=4", "postgres")
            with running(*pgbench, "--client=4", "--time=600", "--progress=1", "--progress-timestamp",
                         "postgres") as load:
                yield Server(server.pid, partial(pgbench_throughput, load.stderr))
        finally:
            # Its children have process groups of their own, so it must end them itself.
            server.finish(interrupt=True)


def wrk_throughput(port: int, seconds: int) -> float:
    output = Path("wrk.out")
    run(need("wrk"), "-t1", "-c8", f"-d{seconds}s", f"http://127.0.0.1:{port}/page.html", stdout=output)
    text = output.read_text()
    match = re.search(r"Requests/sec:\s+([\d.]+)", text)
    if not match or "Non-2xx" in text:
        raise Failed("bad answers", text)
    return float(match[1])


@contextmanager
def nginx(executable: Path) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    Path("nginx.conf").write_text(NGINX_CONFIGURATION.format(port=port))
    Path("page.html").write_text("x" * 1000)
    Path("nginx.pid").unlink(missing_ok=True)
    with running(executable, "-e", "stderr", "-p", Path.cwd(), "-c", "nginx.conf") as server:
        wait_until("nginx listens", Path("nginx.pid").exists)
        yield Server(server.pid, partial(wrk_throughput, port))


def after_a_second(server: Server) -> float:
    server.throughput(1)
    return server.throughput(MEASURED_SECONDS)


def measure_server(name: str, start: Start, executable: Path, handler: str, bench: Bench) -> None:
    """bpftrace gets one function, `handler`, since it gives up if any one of many can't be probed."""
    recordings: list[Recording] = []

    def on_new_server(measure: Callable[[Server], float], program: Path = executable) -> float:
        with start(program) as server:
            server.throughput(1)
            return measure(server)

    def under_tracer(server: Server) -> float:
        forget_recordings()
        with running(bench.tracer, "attach", "--pid", server.pid) as tracer:
            rate = after_a_second(server)
            recordings.append(read_recording(tracer.finish(DETACH_LIMIT_SECONDS, interrupt=True)))
        return rate

    def under_perf(server: Server) -> float:
        with running(*PERF_RECORD, "-p", server.pids()) as perf:
            rate = after_a_second(server)
            perf.finish(interrupt=True)
        return rate

    # bpftrace probes one process or all that run a file, so its server runs a copy of the file.
    copy = Path(shutil.copy(executable, ".")).resolve()

    def under_bpftrace(server: Server) -> float:
        output = Path("bpftrace.out")
        with running(bench.bpftrace, "-e", printing_script(copy, handler), stdout=output):
            wait_until("bpftrace prints a call", lambda: server.throughput(1) and " out " in output.read_text())
            return after_a_second(server)

    alone = Trial(partial(on_new_server, after_a_second))
    traced = Trial(partial(on_new_server, under_tracer))
    perf = bench.peer("perf", partial(on_new_server, under_perf))
    bpftrace = bench.peer(bench.bpftrace, partial(on_new_server, under_bpftrace, copy))
    bench.interleave(5, alone, traced, perf, bpftrace)

    one_percent = [rate / 100 for rate in alone.values()]
    kept = ratios(traced.values(), one_percent)
    bench.report.goal(f"{name}, percent of its throughput", kept, least=75)
    bench.report.line({
        "row": f"`{name}`", "alone, a second": spread(alone.values()), "`tracer`": spread(kept, "%"),
        "`perf record`": cell(perf, "%", one_percent),
        "bpftrace, one function": cell(bpftrace, "%", one_percent),
        **judge_footprint(bench, name, recordings)})


def row_detach(bench: Bench) -> None:
    """`attach --duration 1s` on a server of 8 workers and 8,000 functions."""
    program, log = build_with_functions("prefork", 8000), Path("slow-requests")

    def attach() -> tuple[float, float, float]:
        forget_recordings()
        with running(program, stdout=log) as server:
            time.sleep(0.5)
            finished = run(bench.tracer, "attach", "--pid", server.pid, "--duration", "1s",
                           limit=bench.limit or DETACH_LIMIT_SECONDS)
            time.sleep(0.5)
        slow = [float(time) - finished.started for time in log.read_text().split()] or [0]
        return max(slow) - min(slow), max(slow), finished.seconds

    trial = Trial(attach)
    bench.interleave(5, trial)
    slowed, last, ended = (list(column) for column in zip(*trial.values()))
    bench.report.goal("detach, seconds for which requests were slow", slowed, most=1.25)
    bench.report.line({"row": "`detach`", "requests are slow for": spread(slowed, "s"),
                       "the last slow one is at": spread(last, "s"),
                       "the tracer has ended at": spread(ended, "s")})


ROWS: dict[str, Row] = {
    "postgres": lambda bench: measure_server(
        "postgres", postgres, postgres_program("postgres"), "PortalRun", bench),
    "nginx": lambda bench: measure_server(
        "nginx", nginx, need("/usr/sbin/nginx"), "ngx_http_process_request", bench),
    "detach": row_detach,
}
