# make          builds build/tracer, and installs nothing
# make deps     installs the packages for building, and for the goals named with it (as root)
# make demo     traces a small program with a bug in it (as root)
# make test     runs the tests (as root); tests/tests.mk has the other checks

VERSION := 0.1.0
BUILD   ?= build

CLANG  ?= clang
PYTHON ?= /usr/bin/python3
# Ubuntu's /usr/sbin/bpftool is a wrapper that works only with the running kernel's own package.
BPFTOOL ?= $(firstword $(wildcard /usr/lib/linux-tools/*/bpftool /usr/sbin/bpftool) bpftool)

CFLAGS    ?= -O2 -g
WARNINGS  := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes $(WERROR)
# Debian 13 keeps nanopb's headers in a folder of their own.
SYSTEM_HEADERS := -idirafter /usr/include/nanopb
DEFINES   := -std=gnu11 -D_GNU_SOURCE -DTRACER_VERSION='"$(VERSION)"' \
             -iquote user -iquote . -isystem $(BUILD)/include $(SYSTEM_HEADERS)
MSGPACK    = $(shell pkg-config --libs msgpack-c 2>/dev/null || echo -lmsgpackc)
LDLIBS     = -lbpf -ldw -lelf -lZydis -liberty -lcjson -lxxhash $(MSGPACK) -lzstd -lz \
             -lprotobuf-nanopb -lm -pthread
BPF_FLAGS := -target bpf -mcpu=v3 -O2 -g -Wall -Wextra -Wno-unused-parameter $(WERROR) \
             -D__TARGET_ARCH_x86 -iquote .

LIBRARY_SOURCES := $(wildcard user/*/*.c user/*/*/*.c)
CLI_SOURCES     := $(wildcard cli/*.c cli/listing/*.c)
LIBRARY   := $(BUILD)/libtracer.a
SKELETONS := $(patsubst bpf/%.bpf.c,$(BUILD)/include/%.skel.h,$(wildcard bpf/*.bpf.c))
CHECKED   := $(BUILD)/packages-checked

.PHONY: all clean deps demo toolchains
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/tracer

$(BUILD)/tracer: $(CLI_SOURCES:%.c=$(BUILD)/%.o) $(LIBRARY)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(LIBRARY): $(LIBRARY_SOURCES:%.c=$(BUILD)/%.o)
	@rm -f $@
	@$(AR) qcs $@ $^

$(BUILD)/%.o: %.c | $(CHECKED)
	@mkdir -p $(@D)
	$(CC) $(DEFINES) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MD -MP -c -o $@ $<

$(patsubst %.c,$(BUILD)/%.o,$(wildcard user/probe/*.c)): | $(SKELETONS)

$(BUILD)/bpf/%.bpf.o: bpf/%.bpf.c | $(CHECKED)
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -MMD -MP -c -o $@ $<

# Linking drops the DWARF, which the kernel has no use for.
$(BUILD)/include/%.skel.h: $(BUILD)/bpf/%.bpf.o
	@mkdir -p $(@D)
	$(BPFTOOL) gen object $(<:.o=.linked.o) $<
	(echo '// NOLINTBEGIN' && $(BPFTOOL) gen skeleton $(<:.o=.linked.o) name $*_bpf && \
	    echo '// NOLINTEND') > $@

$(CHECKED):
	@CC='$(CC) $(SYSTEM_HEADERS)' CLANG='$(CLANG)' BPFTOOL='$(BPFTOOL)' .ci/packages check
	@mkdir -p $(@D) && touch $@

# A goal that needs more than building does names its lists of .ci/needs in NEEDS_goal.
deps:
	.ci/packages install $(sort $(foreach goal,$(MAKECMDGOALS),$(NEEDS_$(goal))))

toolchains:
	.ci/toolchains

# Whatever else was asked for waits for the packages, with -j too.
ifneq ($(filter deps,$(MAKECMDGOALS)),)
$(CHECKED): | deps
endif

demo: $(BUILD)/tracer $(BUILD)/demo/shop
	@tests/demo/demo.sh $^

$(BUILD)/demo/shop: tests/demo/shop.c | $(CHECKED)
	@mkdir -p $(@D)
	$(CC) -g -o $@ $<

clean:
	rm -rf $(BUILD)

include $(wildcard user/*/*.mk user/*/*/*.mk cli/*.mk tests/*.mk tests/*/*.mk)
-include $(wildcard $(BUILD)/*/*.d $(BUILD)/*/*/*.d $(BUILD)/*/*/*/*.d)
