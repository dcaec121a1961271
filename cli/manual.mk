# The manual page, the completions and docs/commands.md are written from the command tables.
#
# make docs   brings docs/commands.md up to date

MANUAL_WRITER := $(BUILD)/write-manual
MANUAL_FILES  := $(addprefix $(BUILD)/manual/tracer.,man markdown bash zsh)

.PHONY: docs

all e2e: $(MANUAL_FILES)

$(MANUAL_WRITER): $(patsubst %.c,$(BUILD)/%.o,$(wildcard cli/manual/*.c) \
                      $(filter-out cli/main.c,$(CLI_SOURCES))) $(LIBRARY)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(BUILD)/cli/manual/completion.o: $(wildcard cli/manual/complete.*)

$(MANUAL_FILES): $(BUILD)/manual/tracer.%: $(MANUAL_WRITER)
	@mkdir -p $(@D)
	$< $* > $@

docs: $(BUILD)/manual/tracer.markdown
	cp $< docs/commands.md
