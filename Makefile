VERSION := 0.1.0
BUILD   ?= build

CLANG   ?= clang
BPFTOOL ?= $(firstword $(shell command -v bpftool) /usr/sbin/bpftool)
PYTHON  ?= /usr/bin/python3

CFLAGS   ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes $(WERROR)
DEFINES  := -std=gnu11 -D_GNU_SOURCE -DTRACER_VERSION='"$(VERSION)"' \
            -iquote user -iquote . -isystem $(BUILD)/include
LDLIBS   := -lbpf -ldw -lelf -lZydis -liberty -lcjson -lxxhash -lmsgpackc -lzstd -lz -lm -pthread
BPF_FLAGS := -target bpf -mcpu=v3 -O2 -g -Wall -Wextra -Wno-unused-parameter $(WERROR) \
             -D__TARGET_ARCH_x86 -iquote .

LIBRARY_SOURCES := $(wildcard user/*/*.c)
CLI_SOURCES     := $(wildcard cli/*.c)
UNIT_SOURCES    := $(wildcard tests/unit/test_*.c)
BPF_SOURCES     := $(wildcard bpf/*.bpf.c)
SKELETONS  := $(BPF_SOURCES:bpf/%.bpf.c=$(BUILD)/include/%.skel.h)
UNIT_TESTS := $(UNIT_SOURCES:%.c=$(BUILD)/%)
LIBRARY    := $(BUILD)/libtracer.a

.PHONY: all clean unit
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/tracer

$(BUILD)/tracer: $(CLI_SOURCES:%.c=$(BUILD)/%.o) $(LIBRARY)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(LIBRARY): $(LIBRARY_SOURCES:%.c=$(BUILD)/%.o)
	@rm -f $@
	@$(AR) qcs $@ $^

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(DEFINES) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MD -MP -c -o $@ $<

$(patsubst %.c,$(BUILD)/%.o,$(wildcard user/probe/*.c)): | $(SKELETONS)

$(BUILD)/bpf/%.bpf.o: bpf/%.bpf.c
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/include/%.skel.h: $(BUILD)/bpf/%.bpf.o
	@mkdir -p $(@D)
	$(BPFTOOL) gen object $(<:.o=.linked.o) $<
	$(BPFTOOL) gen skeleton $(<:.o=.linked.o) name $*_bpf > $@

$(BUILD)/tests/unit/test_%: $(BUILD)/tests/unit/test_%.o $(LIBRARY)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS) -lcmocka

unit: $(UNIT_TESTS)
	@set -e; for test in $^; do $$test; done

clean:
	rm -rf $(BUILD)

-include $(wildcard user/*/*.mk)
-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
