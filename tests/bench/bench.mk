# make bench   speed and memory, beside other tools, as the tables of docs/performance.md (as root)
#              ROWS='python servers' picks rows or groups, PEERS=no leaves the other tools out,
#              ROUNDS=1 repeats nothing, and LIMIT is the seconds that one whole program may take
#              BASELINE is an earlier tracer, with which the planning row compares
# make soak    20 minutes attached to a busy server (as root)

PEERS ?= yes
# Debian 12's own bpftrace is several times slower than Debian 13's, which is unpacked for this.
BPFTRACE ?= $(DOWNLOADS)/bpftrace-trixie/bpftrace

NEEDS_bench := bench
NEEDS_soak  := bench

.PHONY: bench soak

bench: $(BUILD)/tracer $(BUILD)/tests/bench/empty_probes
	@[ $(PEERS) = no ] || [ -x '$(BPFTRACE)' ] || \
	    tests/debian/unpack-program trixie bpftrace '$(dir $(BPFTRACE))'
	@$(PYTHON) -B tests/bench/bench.py --tracer $< --empty-probes $(word 2,$^) --peers $(PEERS) \
	    --bpftrace '$(BPFTRACE)' $(ROUNDS:%=--rounds %) $(LIMIT:%=--limit %) \
	    $(BASELINE:%=--baseline %) $(ROWS)

soak: $(BUILD)/tracer
	$(PYTHON) -B tests/bench/soak.py $<

$(BUILD)/tests/bench/empty_probes: $(BUILD)/tests/bench/empty_probes.o $(LIBRARY)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)
