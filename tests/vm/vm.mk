# make test-vm   the end-to-end tests on Debian 12's kernels, in QEMU. It needs no root.
#                TESTS=… takes pytest's arguments; KERNELS=… takes SERIES[:PREEMPTION] words.

KERNELS ?= 6.1 6.12:full

.PHONY: test-vm
test-vm: $(BUILD)/tracer
	$(PYTHON) -B tests/vm/run.py --tracer $< --cache $(BUILD)/vm $(KERNELS:%=--kernel %) -- \
	    $(or $(TESTS),$$(grep '^[^\#]' tests/vm/default-tests))
