# make test-vm         every end-to-end test that records, on Debian's kernels, in QEMU
# make test-vm-short   one or so for each thing that the kernel does
# make test-vm-load    only that Linux 6.1 accepts the BPF programs
# None needs root. TESTS=… takes pytest's arguments; KERNELS=… takes SERIES[:PREEMPTION] words.

KERNELS ?= 6.1 6.12:full

IN_VM = $(PYTHON) -B tests/vm/run.py --tracer $(BUILD)/tracer --cache $(BUILD)/vm \
        $(KERNELS:%=--kernel %)

.PHONY: test-vm test-vm-short test-vm-load

NEEDS_test-vm       := test vm
NEEDS_test-vm-short := test vm
NEEDS_test-vm-load  := vm

# A guest can't write here, so all that the tests need is made first.
test-vm: all $(VIEWERS)
	$(IN_VM) -- $(or $(TESTS),-m bpf tests/e2e)

test-vm-short: all
	$(IN_VM) -- $$(grep '^[^#]' tests/vm/short-tests)

test-vm-load: KERNELS = 6.1
test-vm-load: $(BUILD)/tracer $(BUILD)/demo/shop
	$(IN_VM) --no-pytest -- tests/vm/load.sh $(abspath $(BUILD)/demo/shop)
