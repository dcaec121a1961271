# A JIT with threads. With large pages, node copies its own code and maps the copy in its place.
traced node "$INPUTS/work.js" plain.gz
traced node --use-largepages=silent "$INPUTS/work.js" moved.gz
traced node -e 'process.exit(7)' || true
