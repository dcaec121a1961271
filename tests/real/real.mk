# make test-real   real programs give the same output, status and files traced as untraced (as root)
#                  PROGRAMS='git gdb' picks some, LIMIT is the seconds that one run of one may take,
#                  and FLAGS='-f libc:write' traces in that way alone; FLAGS= with no flags alone
# make test-kill   a server's code is its own within a second of `kill -9` of the tracer, KILLS times

KILLS ?= 200
REAL_FLAGS = $(if $(filter command,$(origin FLAGS)),--flags='$(FLAGS)',--flags= --flags='-f libc:*')

NEEDS_test-real := real
NEEDS_test-kill := real

.PHONY: test-real test-kill

test-real: $(BUILD)/tracer
	$(PYTHON) -B tests/real/compare.py --tracer $< --keep $(BUILD)/real --limit $(or $(LIMIT),120) \
	    $(REAL_FLAGS) $(PROGRAMS)

test-kill: $(BUILD)/tracer $(BUILD)/tests/real/server
	$(PYTHON) -B tests/real/kill_tracer.py $^ $(KILLS)

$(BUILD)/tests/real/server: tests/real/server.c | $(CHECKED)
	@mkdir -p $(@D)
	$(CC) $(WARNINGS) -g -o $@ $<
