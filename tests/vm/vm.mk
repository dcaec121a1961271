# make test-vm         every end-to-end test that records, on Debian 12's kernels, in QEMU
# make test-vm-short   one or so for each thing that the kernel does
# Neither needs root. TESTS=… takes pytest's arguments; KERNELS=… takes SERIES[:PREEMPTION] words.

KERNELS ?= 6.1 6.12:full

VM_PYTEST = $(PYTHON) -B tests/vm/run.py --tracer $(BUILD)/tracer --cache $(BUILD)/vm \
            $(KERNELS:%=--kernel %) --

.PHONY: test-vm test-vm-short

NEEDS_test-vm       := test vm
NEEDS_test-vm-short := test vm

# A guest can't write here, so all that the tests need is made first.
test-vm: all $(VIEWERS)
	$(VM_PYTEST) $(or $(TESTS),-m bpf tests/e2e)

test-vm-short: all
	$(VM_PYTEST) $$(grep '^[^#]' tests/vm/short-tests)
