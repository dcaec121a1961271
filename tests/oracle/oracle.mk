# make test-oracle   values in real, optimised programs are those that gdb sees unoptimised (as root)
#                    ROWS='calls lua gcc' picks the rows whose names hold all those words

ORACLE_CACHE ?= /var/tmp/tracer-oracle

NEEDS_test-oracle := test

.PHONY: test-oracle

test-oracle: $(BUILD)/tracer
	$(PYTHON) -B tests/oracle/oracle.py $< $(ORACLE_CACHE) $(ROWS)
