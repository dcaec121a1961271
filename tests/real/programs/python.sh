# Threads, signals, forks, libraries that are loaded late, and mapped files.
traced /usr/bin/python3 -B "$INPUTS/work.py" "$LIBC" "$LOADER" /usr/bin/python3
traced /usr/bin/python3 -c 'raise KeyError(1)' || true
