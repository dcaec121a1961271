"""work.py FILE...: hashes each file through a private mapping, and uses much of the interpreter."""

import ctypes
import hashlib
import json
import mmap
import multiprocessing
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor


def digest(path: str) -> str:
    with open(path, "rb") as file:
        with mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE, mmap.PROT_READ) as mapped:
            return hashlib.sha256(mapped).hexdigest()


def main() -> None:
    with multiprocessing.get_context("fork").Pool(2) as processes:
        print(processes.map(digest, sys.argv[1:]))
    with ThreadPoolExecutor(3) as threads:
        print(list(threads.map(digest, sys.argv[1:])))

    signal.signal(signal.SIGUSR1, lambda number, _: print("signal", number))
    signal.raise_signal(signal.SIGUSR1)
    print(subprocess.run(["sh", "-c", "kill -TERM $$"]).returncode)

    numbers = (ctypes.c_int * 5)(3, 1, 4, 1, 5)
    pointer = ctypes.POINTER(ctypes.c_int)
    compare = ctypes.CFUNCTYPE(ctypes.c_int, pointer, pointer)(lambda a, b: a[0] - b[0])
    ctypes.CDLL("libc.so.6").qsort(numbers, len(numbers), ctypes.sizeof(ctypes.c_int), compare)
    print(list(numbers))

    with sqlite3.connect("items.db") as database:
        database.execute("create table items(n, text)")
        database.executemany("insert into items values(?, ?)",
                             ((n, json.dumps({"n": [n] * 3})) for n in range(2000)))


main()
