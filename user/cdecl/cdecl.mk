$(BUILD)/user/cdecl/declarations.o: user/cdecl/libc_types.txt user/cdecl/libc_calls.txt
