# make test             the unit tests, then the end-to-end tests; TESTS='-k word' picks some
# make test-sanitized   the same under AddressSanitizer and UBSan, and each fuzz target's corpus
# make test-values      random signatures under every compiler: SIGNATURES each, from SEED
# make lint             clang-format, clang-tidy and mypy on all code; prettier, eslint and tsc on the page's
# make fuzz             each fuzz target for FUZZ_SECONDS; fuzz-NAME runs one

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*/test_*.c))
FUZZ_NAMES := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
SANITIZE   := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
VIEWERS    := tests/viewers/node_modules/.package-lock.json
SIGNATURES   ?= 750
SEED         ?= 1
FUZZ_SECONDS ?= 600

.PHONY: test unit e2e test-values test-sanitized corpus lint lint-format lint-python lint-page lint-layers fuzz

$(foreach goal,test unit e2e test-values test-sanitized test-clone corpus lint fuzz,$(eval NEEDS_$(goal) := test))

test: unit
	@$(MAKE) --no-print-directory e2e

unit: $(UNIT_TESTS)
	@set -e; for test in $^; do env -u MAKEFLAGS -u MFLAGS $$test; done

$(UNIT_TESTS): %: %.o $(LIBRARY)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS) -lcmocka

e2e: $(BUILD)/tracer $(VIEWERS)
	env -u MAKEFLAGS -u MFLAGS -u MAKELEVEL TRACER_BINARY=$(abspath $<) $(PYTHON) -B -m pytest -q -rsfE -n auto \
	    -p no:cacheprovider $(or $(TESTS),tests/e2e)

$(VIEWERS): tests/viewers/package-lock.json | $(CHECKED)
	cd $(<D) && npm ci --ignore-scripts --no-audit --no-fund

test-values: $(BUILD)/tracer
	TRACER_BINARY=$(abspath $<) TRACER_TEST_SIGNATURES=$(SIGNATURES) TRACER_TEST_SEED=$(SEED) \
	    $(PYTHON) -B -m pytest -q -s -p no:cacheprovider tests/e2e/test_values_random.py

test-sanitized:
	@$(MAKE) --no-print-directory BUILD=$(BUILD)/sanitized CFLAGS='$(SANITIZE)' corpus test

# ---- Fuzzing ----

$(BUILD)/tests/fuzz/%.o: WARNINGS += -Wno-missing-prototypes

$(BUILD)/tests/fuzz/replay_%: $(BUILD)/tests/fuzz/fuzz_%.o $(BUILD)/tests/fuzz/replay.o $(LIBRARY)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

corpus: $(FUZZ_NAMES:%=$(BUILD)/tests/fuzz/replay_%)
	@set -e; for name in $(FUZZ_NAMES); do \
	    $(BUILD)/tests/fuzz/replay_$$name tests/fuzz/corpus/$$name/*; done

$(BUILD)/tests/fuzz/fuzz_%: $(BUILD)/tests/fuzz/fuzz_%.o $(LIBRARY)
	$(CC) $(CFLAGS) -fsanitize=fuzzer $(LDFLAGS) -o $@ $^ $(LDLIBS)

fuzz: $(FUZZ_NAMES:%=fuzz-%)

# Leaks are sought once, at the end. A finding is left in build/fuzz/found; once it is fixed, it
# belongs in tests/fuzz/corpus.
fuzz-%: fuzzers
	@mkdir -p $(BUILD)/fuzz/grown/$* $(BUILD)/fuzz/found
	LSAN_OPTIONS=suppressions=tests/fuzz/leaks.supp $(BUILD)/fuzz/tests/fuzz/fuzz_$* \
	    -max_total_time=$(FUZZ_SECONDS) -timeout=20 -detect_leaks=0 \
	    -artifact_prefix=$(BUILD)/fuzz/found/$*- $(BUILD)/fuzz/grown/$* tests/fuzz/corpus/$*

.PHONY: fuzzers
fuzzers:
	@$(MAKE) --no-print-directory BUILD=$(BUILD)/fuzz CC=$(CLANG) \
	    CFLAGS='$(SANITIZE) -fsanitize=fuzzer-no-link' $(FUZZ_NAMES:%=$(BUILD)/fuzz/tests/fuzz/fuzz_%)

# ---- Linting ----

ALL_CODE := $(shell find bpf user cli tests vmlinux -name node_modules -prune -o -name corpus -prune \
                -o \( -name '*.[ch]' -o -name '*.cc' -o -name '*.cpp' \) -print)
TIDIED   := $(patsubst %,$(BUILD)/tidy/%.ok,$(filter-out %.h,$(ALL_CODE)))

lint: lint-format lint-python lint-page lint-layers $(TIDIED)

lint-format: | $(CHECKED)
	clang-format --dry-run --Werror $(ALL_CODE)

lint-python: | $(CHECKED)
	$(PYTHON) -B -m mypy --strict --cache-dir $(BUILD)/mypy \
	    $(wildcard tests/bench/*.py tests/vm/*.py tests/real/*.py tests/real/*/*.py cli/*.py cli/*/*.py)
	$(PYTHON) -B -m mypy --strict --cache-dir $(BUILD)/mypy $(wildcard tests/oracle/*.py)

lint-page: PAGE := user/report/html/viewer
lint-page: $(VIEWERS)
	$(<D)/.bin/prettier --print-width 100 --log-level warn --check $(PAGE)/*.js $(PAGE)/*.css tests/viewers/*.js
	$(<D)/.bin/eslint -c tests/viewers/eslint.config.js $(PAGE) tests/viewers/*.js
	$(<D)/.bin/tsc -p tests/viewers

lint-layers:
	tests/layers.sh

# At its default depth the analyzer alone would take most of CI's time.
TIDY_DEPTH := -Xclang -analyzer-config -Xclang max-nodes=20000
TIDY_FLAGS = $(DEFINES)
$(BUILD)/tidy/bpf/%: TIDY_FLAGS = $(BPF_FLAGS)
$(BUILD)/tidy/%.cc.ok $(BUILD)/tidy/%.cpp.ok: TIDY_FLAGS = -std=c++20
$(BUILD)/tidy/tests/e2e/%.c.ok: TIDY_FLAGS =

# Building first makes the generated headers.
$(BUILD)/tidy/%.ok: % $(filter %.h,$(ALL_CODE)) .clang-tidy | $(BUILD)/tracer
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- $(TIDY_FLAGS) $(TIDY_DEPTH) > $@ 2>&1 || { cat $@; false; }
