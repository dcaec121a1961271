# The names of the system calls, from the kernel's headers.
$(BUILD)/include/syscall_names.inc: | $(CHECKED)
	@mkdir -p $(@D)
	$(CC) -E -dM -include asm/unistd.h -x c /dev/null | \
	    sed -n 's/^#define __NR_\([a-z0-9_]*\) \([0-9]*\)$$/[\2] = "\1",/p' > $@

$(BUILD)/user/target/blocked.o: $(BUILD)/include/syscall_names.inc
