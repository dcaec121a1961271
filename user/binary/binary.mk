LDLIBS += -llzma
$(BUILD)/user/binary/declarations.o: user/binary/libc_types.txt user/binary/libc_calls.txt
