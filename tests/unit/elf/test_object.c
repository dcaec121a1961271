// Functions, imports and probes of real files, from several linkers.
#include "tests/unit/scratch.h"

#include "base/text.h"
#include "elf/elf_file.h"
#include "elf/usdt.h"

static const char *const linkers[] = {"bfd", "gold", "lld"};

static void the_best_alias_comes_first(void **state) {
    (void)state;
    write_file("a.c", "static int inner(int n) { return n + 1; }\n"
                      "#define ALIAS(name, ...) int name(int) __attribute__((alias(\"inner\"), "
                      "##__VA_ARGS__))\n"
                      "ALIAS(__lib_get); ALIAS(get64, weak); ALIAS(get, weak);\n"
                      "ALIAS(g, visibility(\"hidden\"));\n");
    shell("gcc -shared -fPIC -o a.so a.c");
    OPEN_OBJECT(object, "a.so", NULL);
    const struct function *function = function_named(object, "inner");
    const char *expected[] = {"get", "get64", "__lib_get", "g", "inner"};
    assert_int_equal(function->symbols.count, ARRAY_SIZE(expected));
    for (size_t i = 0; i < ARRAY_SIZE(expected); i++)
        assert_string_equal(function->symbols.items[i], expected[i]);
    assert_true(function->exported && !function->local);
}

static void the_default_version_is_found_first(void **state) {
    (void)state;
    write_file("a.c", "__attribute__((symver(\"fee@V1\"))) int old(void) { return 1; }\n"
                      "__attribute__((symver(\"fee@@V2\"))) int new(void) { return 2; }\n");
    write_file("a.map", "V1 { global: fee; local: *; }; V2 { global: fee; } V1;");
    shell("gcc -shared -fPIC -o a.so a.c -Wl,--version-script=a.map");
    OPEN_OBJECT(object, "a.so", NULL);
    assert_ptr_equal(function_named(object, "fee"), function_named(object, "new"));
    assert_string_equal(function_named(object, "old")->symbols.items[0], "fee");
}

// Two sources with a static `check` each; their cold parts start within a frame and without one.
static void build_cold_parts(const char *options) {
    write_file("a.c", "__attribute__((cold)) int complain(int);\n"
                      "__attribute__((noipa)) static int check(int n) {\n"
                      "    if (n > 100) return -complain(n);\n"
                      "    return FRAME + n;\n"
                      "}\n"
                      "int (*NAME)(int) = check;\n");
    write_file("main.c", "int complain(int n) { return n; } int main(void) { return 0; }");
    shell("gcc -O2 %s -c a.c -o a.o -DNAME=a -DFRAME=1 && "
          "gcc -O2 %s -c a.c -o b.o -DNAME=b -DFRAME='(*a)(n)' -include a.h && "
          "gcc %s -o prog a.o b.o main.c",
          options, options, options);
}

// The hot and the cold code of the first source both lie before those of the second.
static void find_both_checks(struct object *object, const struct function *checks[2]) {
    size_t count, found = 0;
    const struct function *functions = object_functions(object, &count);
    for (const struct function *function = functions; function < functions + count; function++) {
        const char *name = object_function_name(object, function, 0);
        if (!name || !text_starts_with(name, "check"))
            continue;
        assert_true(found < 2);
        assert_int_equal(function->range_count, 2);
        assert_ptr_equal(object_function_at(object, function->ranges[1].start), function);
        checks[found++ % 2] = function;
    }
    if (found != 2) {
        fail_msg("%zu functions are named check", found);
        abort();
    }
    assert_true(checks[0]->ranges[1].start < checks[1]->ranges[1].start);
}

static void cold_parts_join_their_own_function(void **state) {
    (void)state;
    write_file("a.h", "extern int (*a)(int);");
    const struct function *checks[2];
    build_cold_parts("-fno-asynchronous-unwind-tables");
    OPEN_OBJECT(without_unwind_tables, "prog", NULL);
    find_both_checks(without_unwind_tables, checks);

    for (size_t i = 0; i < ARRAY_SIZE(linkers); i++) {
        shell("rm prog");
        AUTO_FREE char *option = str_format("-fuse-ld=%s", linkers[i]);
        build_cold_parts(option);
        shell("strip -o stripped prog");
        OPEN_OBJECT(object, "prog", NULL);
        OPEN_OBJECT(stripped, "stripped", NULL);
        find_both_checks(object, checks);
        assert_true(object_is_stripped(stripped) && !object_is_stripped(object));

        const struct function *framed = object_function_at(stripped, checks[1]->address);
        assert_non_null(framed);
        assert_int_equal(framed->symbols.count, 0);
        assert_int_equal(framed->range_count, 2);
        assert_memory_equal(framed->ranges, checks[1]->ranges, 2 * sizeof *framed->ranges);
    }
}

static void assembly_gets_bounds(void **state) {
    (void)state;
    write_file("a.s", ".text\n"
                      ".type sizeless, @function; sizeless: nop; inner_label: nop; ret\n"
                      ".type table, @object; table: .quad 0\n"
                      ".type outer, @function; outer: nop\n"
                      ".type second_entry, @function; second_entry: nop; ret\n"
                      ".size outer, .-outer\n"
                      ".type outer.cold, @function; outer.cold: .size outer.cold, 0\n"
                      ".type not_a_cold_part, @function; not_a_cold_part: ret\n"
                      ".size not_a_cold_part, 1\n"
                      ".globl bare; bare: ret\n"
                      ".cfi_startproc; .cfi_def_cfa_offset 24; nop\n"
                      ".type trampoline, @function; trampoline: ret; .cfi_endproc\n"
                      ".section .note.GNU-stack, \"\", @progbits\n");
    shell("gcc -shared -nostdlib -o a.so a.s");
    OPEN_OBJECT(object, "a.so", NULL);
    const struct function *sizeless = function_named(object, "sizeless");
    assert_int_equal(sizeless->ranges[0].end, sizeless->address + 3);
    assert_null(object_function_at(object, sizeless->address + 3));
    assert_null(object_find_function(object, "inner_label"));
    assert_int_equal(function_named(object, "second_entry")->ranges[0].end,
                     function_named(object, "outer")->ranges[0].end);
    assert_int_equal(function_named(object, "outer")->range_count, 1);
    assert_int_equal(function_named(object, "not_a_cold_part")->symbols.count, 1);
    assert_true(function_named(object, "bare")->untyped && !sizeless->untyped);
    assert_true(function_named(object, "trampoline")->jumped_into && !sizeless->jumped_into);
}

// Where the first instruction of `go`, a jump, leads: a stub, or the slot that it jumps through.
static uint64_t target_of_go(struct object *object) {
    uint64_t address = function_named(object, "go")->address;
    const char *code = object_bytes(object, address).data;
    size_t opcode = code[0] == '\xff' ? 2 : 1;
    int32_t displacement;
    memcpy(&displacement, code + opcode, sizeof displacement);
    return address + opcode + sizeof displacement + displacement;
}

static void stubs_and_slots_lead_to_imports(void **state) {
    (void)state;
    static const char *const options[] = {
        "",
        "-fno-plt",
        "-Wl,-z,ibtplt",
        "-fuse-ld=lld -Wl,-z,now",
        "-Wl,--hash-style=sysv",
        "-Wl,-Ttext-segment=0x30000000",
    };
    write_file("a.c", "int puts(const char *); int go(const char *s) { return puts(s); }");
    for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
        // The second file has no section headers.
        shell("gcc -O2 -fcf-protection=none -shared -fPIC %s -o a.so a.c && cp a.so b.so && "
              "dd if=/dev/zero of=b.so bs=1 seek=40 count=8 conv=notrunc status=none && "
              "dd if=/dev/zero of=b.so bs=1 seek=60 count=4 conv=notrunc status=none",
              options[i]);
        for (int bare = 0; bare < 2; bare++) {
            OPEN_OBJECT(object, bare ? "b.so" : "a.so", NULL);
            assert_string_equal(object_import_at(object, target_of_go(object)), "puts");
            assert_null(object_resolver_at(object, target_of_go(object)));
            struct strings imports = object_imports(object);
            size_t found = 0;
            for (size_t k = 0; k < imports.count; k++)
                found += text_equal(imports.items[k], "puts");
            assert_int_equal(found, 1);
        }
    }
}

static void static_stubs_lead_to_resolvers(void **state) {
    (void)state;
    static const char *const options[] = {"-static", "-static-pie", "-static -fuse-ld=lld"};
    write_file("a.c", "static int real(void) { return 0; }\n"
                      "static void *pick(void) { return real; }\n"
                      "int chosen(void) __attribute__((ifunc(\"pick\")));\n"
                      "int go(void) { return chosen(); }\n");
    for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
        shell("gcc -O2 -fcf-protection=none -nostdlib -Wl,-e,go %s -o prog a.c", options[i]);
        OPEN_OBJECT(object, "prog", NULL);
        const struct function *resolver = function_named(object, "chosen");
        assert_true(resolver->resolver);
        assert_int_equal(resolver->symbols.count, 1);
        assert_ptr_equal(object_resolver_at(object, target_of_go(object)), resolver);
    }
}

static void a_changed_file_yields_no_addresses(void **state) {
    (void)state;
    static const char *const changes[] = {"truncate -s 100 prog", "cat other > prog"};
    write_file("a.c", "int main(void) { return 0; }");
    for (size_t i = 0; i < ARRAY_SIZE(changes); i++) {
        shell("gcc -g -o prog a.c && touch -d 2001-01-01 prog && cp prog other");
        OPEN_OBJECT(early, "prog", NULL);
        OPEN_OBJECT(late, "prog", NULL);
        const struct function *function = function_named(early, "main");
        struct slice code = object_bytes(early, function->address);
        char first = *(const volatile char *)code.data;
        assert_null(object_check_unchanged(early));

        shell("%s", changes[i]);
        AUTO(error_destroyp) struct error *error = object_check_unchanged(early);
        assert_non_null(error);
        assert_int_equal(code.data[0], i == 0 ? 0 : first); // a lost page reads as zeros
        assert_string_equal(function->symbols.items[0], "main");
        assert_null(object_find_function(late, "main"));
        assert_null(object_dwarf(late));
    }
}

static void a_replaced_file_is_not_a_changed_one(void **state) {
    (void)state;
    write_file("a.c", "int main(void) { return 0; }");
    shell("gcc -o prog a.c");
    OPEN_OBJECT(object, "prog", NULL);
    shell("mv a.c prog");
    assert_null(object_check_unchanged(object));
    function_named(object, "main");
}

static void go_is_the_same_when_stripped(void **state) {
    (void)state;
    write_file("a.go", "package main\n//go:noinline\nfunc twice(n int) int { return 2 * n }\n"
                       "func main() { println(twice(2)) }\n");
    shell("go build -buildmode=pie -o prog a.go && strip -o stripped prog");
    OPEN_OBJECT(whole, "prog", NULL);
    OPEN_OBJECT(stripped, "stripped", NULL);
    assert_true(object_go_version(stripped) >= 17);
    assert_false(object_is_stripped(stripped));

    size_t count, wrappers = 0;
    const struct function *functions = object_functions(whole, &count);
    for (const struct function *expected = functions; expected < functions + count; expected++) {
        if (expected->language != LANGUAGE_GO)
            continue;
        const struct function *function = object_function_at(stripped, expected->address);
        assert_non_null(function);
        assert_memory_equal(function->ranges, expected->ranges, sizeof *function->ranges);
        assert_int_equal(function->wrapper, expected->wrapper);
        wrappers += function->wrapper;
    }
    assert_true(wrappers > 0);
    assert_false(function_named(stripped, "runtime.args")->wrapper);
    assert_true(function_named(stripped, "runtime.morestack.abi0")->assembly);
    assert_true(function_named(whole, "runtime.morestack")->assembly);

    struct go_position position = {0};
    const struct function *twice = function_named(stripped, "main.twice");
    assert_true(!twice->assembly && object_go_position(stripped, twice->address, &position));
    assert_true(text_ends_with(position.file, "/a.go"));
    assert_int_equal(position.line, 3);
    assert_int_equal(position.arguments_size, 8);
}

static void usdt_notes_are_split_into_arguments(void **state) {
    (void)state;
    write_file("a.s", ".text; .type f, @function; f: nop; here: nop; ret\n"
                      ".data; .quad 0; semaphore: .short 0x1234\n"
                      ".section .note.stapsdt, \"\", @note; .balign 4\n"
                      ".long 8, 2f - 1f, 3; .asciz \"stapsdt\"\n"
                      "1: .quad here, 0, semaphore; .asciz \"shop\", \"sale\"\n"
                      ".asciz \"-4@%esi 1@(%rax, %rdx, 8) 8f@QWORD PTR [rsp + 8] 3@%rax\"\n"
                      "2: .balign 4\n"
                      ".section .note.GNU-stack, \"\", @progbits\n");
    shell("gcc -shared -nostdlib -o a.so a.s");
    OPEN_OBJECT(object, "a.so", NULL);
    AUTO(arena_deinit) struct arena arena = {0};
    size_t count;
    const struct usdt_probe *probe = usdt_probes(object, &arena, &count);
    assert_int_equal(count, 1);
    assert_string_equal(probe->provider, "shop");
    assert_string_equal(probe->name, "sale");
    assert_int_equal(probe->address, function_named(object, "f")->address + 1);
    assert_memory_equal(elf_file_read(object_file(object), probe->semaphore_offset, 2).data,
                        "\x34\x12", 2);

    static const char *const expected[][2] = {{"int32_t", "%esi"},
                                              {"uint8_t", "(%rax, %rdx, 8)"},
                                              {"double", "QWORD PTR [rsp + 8]"},
                                              {"?", "%rax"}};
    assert_int_equal(probe->argument_count, ARRAY_SIZE(expected));
    for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
        assert_string_equal(probe->arguments[i].type->name, expected[i][0]);
        assert_string_equal(probe->arguments[i].operand, expected[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(the_best_alias_comes_first),
        SCRATCH_TEST(the_default_version_is_found_first),
        SCRATCH_TEST(cold_parts_join_their_own_function),
        SCRATCH_TEST(assembly_gets_bounds),
        SCRATCH_TEST(stubs_and_slots_lead_to_imports),
        SCRATCH_TEST(static_stubs_lead_to_resolvers),
        SCRATCH_TEST(a_changed_file_yields_no_addresses),
        SCRATCH_TEST(a_replaced_file_is_not_a_changed_one),
        SCRATCH_TEST(go_is_the_same_when_stripped),
        SCRATCH_TEST(usdt_notes_are_split_into_arguments),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
