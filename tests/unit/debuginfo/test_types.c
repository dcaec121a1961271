// Types and locations, from the DWARF of real compilers.
#include "tests/unit/prototypes.h"

#include "base/io.h"
#include "base/text.h"
#include "debuginfo/debug_info.h"

// DWARF's numbers for the first argument registers.
enum {
    RAX = 0,
    RDX = 1,
    RBX = 3,
    RSI = 4,
    RDI = 5,
};

static struct object *object;
static struct debug_info *info;

static void close_program(void) {
    debug_info_destroy(TAKE(info));
    object_destroy(TAKE(object));
}

// The command makes ./prog.
static void build(const char *command) {
    close_program();
    shell("%s", command);
    object = open_object("prog", NULL);
    info = debug_info_create(object);
}

static void build_functions(const char *compiler) {
    AUTO_FREE char *command =
        str_format("%s -w -c ./functions.c && %s -o prog functions.o", compiler, compiler);
    build(command);
}

static const struct function *source_function(const char *name) {
    size_t count;
    const struct function *functions = object_functions(object, &count);
    for (size_t i = 0; i < count; i++)
        for (size_t symbol = 0; symbol < functions[i].symbols.count; symbol++)
            if (text_equal(object_function_name(object, &functions[i], symbol), name))
                return &functions[i];
    fail_msg("no function %s", name);
    abort();
}

static const struct prototype *prototype_of(const char *name) {
    const struct prototype *prototype = debug_info_prototype(info, source_function(name));
    assert_non_null(prototype);
    return prototype;
}

static void assert_in_register(const struct variable *variable, size_t piece, unsigned reg) {
    assert_true(piece < variable->piece_count);
    assert_int_equal(variable->pieces[piece].kind, PIECE_REGISTER);
    assert_int_equal(variable->pieces[piece].reg, reg);
}

// The line of functions.c that has the comment "line: NAME".
static unsigned line_named(const char *name) {
    AUTO(buf_deinit) struct buf source = {0};
    must(io_read_path("functions.c", 1 << 20, &source));
    AUTO_FREE char *comment = str_format("// line: %s\n", name);
    const char *end = strstr(buf_text(&source), comment);
    unsigned line = 1;
    for (const char *at = source.data; at < end; at++)
        line += *at == '\n';
    return line;
}

static void every_format_gives_the_same_prototypes(void **state) {
    (void)state;
    static const char *const compilers[] = {
        "gcc -O0 -gdwarf-4",
        "gcc -O2 -gdwarf-5",
        "gcc -O2 -g -flto -fno-ipa-cp -fno-ipa-sra",
        "gcc -O2 -g -gsplit-dwarf",
        "gcc -O2 -g -ffunction-sections -Wl,--gc-sections",
        "clang -O0 -gdwarf-5",
        "clang -O2 -gdwarf-4",
        "clang -O2 -g -gsplit-dwarf",
    };
    for (size_t i = 0; i < ARRAY_SIZE(compilers); i++) {
        build_functions(compilers[i]);
        assert_text(prototype_of("spelled"), "int spelled(const char *const *names, "
                                             "int (*pick)(void *, ...), uint8_t (*grid)[4], ...)");
        assert_text(prototype_of("nothing"), "void nothing(void)");
        assert_text(prototype_of("with_cold_part"), "int with_cold_part(int x)");
        assert_int_equal(prototype_of("overwrites")->optimised, !strstr(compilers[i], "-O0"));
        struct source_position position = debug_info_position(info, source_function("nothing"));
        assert_true(text_ends_with(position.file, "/functions.c"));
        assert_int_equal(position.line, line_named("nothing"));
    }
}

static void line_tables_alone_give_no_prototype(void **state) {
    (void)state;
    static const char *const compilers[] = {"gcc -O2 -g1", "clang -O2 -gline-tables-only"};
    for (size_t i = 0; i < ARRAY_SIZE(compilers); i++) {
        build_functions(compilers[i]);
        assert_null(debug_info_prototype(info, source_function("marked")));
        // Where there is no prologue, clang 19's table begins with the first statement.
        assert_in_range(debug_info_position(info, source_function("marked")).line,
                        line_named("marked"), line_named("marked") + 1);
    }
}

static void a_clone_keeps_the_order_of_the_source(void **state) {
    (void)state;
    build_functions("gcc -O2 -g");
    assert_true(source_function("cloned")->clone);
    const struct prototype *cloned = prototype_of("cloned");
    assert_text(cloned, "long int cloned(int unused, int scale, struct pair pair, int count)");
    assert_int_equal(cloned->parameters[0].piece_count, 0);
    assert_int_equal(cloned->parameters[1].pieces[0].kind, PIECE_CONSTANT);
    assert_memory_equal(cloned->parameters[1].pieces[0].bytes, &(int){4}, sizeof(int));
    assert_in_register(&cloned->parameters[2], 0, RDI);
    assert_in_register(&cloned->parameters[2], 1, RSI);
    assert_in_register(&cloned->parameters[3], 0, RDX);

    // Both are changed by statements that come before the first instruction.
    assert_in_register(&prototype_of("overwrites")->parameters[0], 0, RDI);
    assert_in_register(&prototype_of("overwrites")->parameters[1], 0, RSI);
    assert_int_equal(prototype_of("replaces")->parameters[0].piece_count, 0);
    assert_in_register(&prototype_of("replaces")->parameters[1], 0, RDI);
}

static void a_frame_that_is_not_yet_made_gives_no_place(void **state) {
    (void)state;
    build_functions("clang -O0 -g");
    const struct piece *piece = prototype_of("overwrites")->parameters[0].pieces;
    assert_int_equal(piece->kind, PIECE_FRAME);
    assert_int_equal(piece->offset, FRAME_OFFSET_UNKNOWN);
}

static void folded_functions_are_typed_by_their_first_name(void **state) {
    (void)state;
    build_functions("gcc -O2 -g -fno-ipa-icf -ffunction-sections -fuse-ld=gold -Wl,--icf=all");
    const struct function *twins = source_function("twin_a");
    assert_ptr_equal(twins, source_function("twin_b"));
    assert_string_equal(prototype_of("twin_b")->name, twins->symbols.items[0]);
}

static size_t copies_of(unsigned line, struct line_start *first) {
    AUTO(vec_deinit) line_start_list starts = {0};
    debug_info_line_starts(info, "functions.c", line, &starts);
    *first = starts.count ? starts.items[0] : (struct line_start){0};
    return starts.count;
}

static void a_line_has_one_address_for_each_copy(void **state) {
    (void)state;
    static const char *const compilers[] = {"gcc -O0 -g", "gcc -O2 -g", "clang -O0 -g"};
    for (size_t i = 0; i < ARRAY_SIZE(compilers); i++) {
        build_functions(compilers[i]);
        struct line_start start;
        assert_int_equal(copies_of(line_named("between"), &start), 0);

        assert_int_equal(copies_of(line_named("store"), &start), 2);
        assert_int_equal(debug_info_line_variable(info, &start, "value")->type->size, 8);
        assert_null(debug_info_line_variable(info, &start, "n"));

        // The callee's `value` may be at the same address.
        assert_int_equal(copies_of(line_named("blank"), &start), 1);
        assert_int_equal(start.position.line, line_named("call"));
        assert_int_equal(debug_info_line_variable(info, &start, "value")->type->size, 2);
        assert_int_equal(debug_info_line_variable(info, &start, "counter")->pieces->kind,
                         PIECE_STATIC);

        // Unoptimised code has yet to store its parameters at the first instruction.
        assert_int_equal(copies_of(line_named("marked"), &start), 1);
        bool optimised = strstr(compilers[i], "-O2");
        assert_int_equal(start.address == source_function("marked")->address, optimised);
        assert_int_equal(debug_info_line_variable(info, &start, "n")->pieces->kind,
                         optimised ? PIECE_REGISTER : PIECE_MEMORY);
    }
}

static bool is_named(void *wanted, const char *name, const char *symbol) {
    (void)symbol;
    return strcmp(wanted, name) == 0;
}

static void lines_at_one_address_see_their_own_values(void **state) {
    (void)state;
    build_functions("gcc -O2 -g");
    struct line_start before, after;
    assert_int_equal(copies_of(line_named("late") - 1, &before), 1);
    assert_int_equal(copies_of(line_named("late"), &after), 1);
    assert_int_equal(before.address, after.address);
    assert_in_register(debug_info_line_variable(info, &before, "n"), 0, RDI);
    const struct piece *piece = debug_info_line_variable(info, &after, "n")->pieces;
    assert_int_equal(piece->kind, PIECE_COMPUTED);
    assert_int_equal(piece->offset, 1);

    AUTO(vec_deinit) inlined_copy_list copies = {0};
    debug_info_inlined_copies(info, &(struct inlined_search){is_named, "marked", .clue = ""},
                              &copies);
    assert_int_equal(copies.count, 0);
    debug_info_inlined_copies(info, &(struct inlined_search){is_named, "store", .clue = ""},
                              &copies);
    assert_true(copies.count > 0);
}

static void an_unrolled_loop_is_whole_or_said_not_to_be(void **state) {
    (void)state;
    write_file("loop.c", "volatile int a, b;\n"
                         "int main(void) {\n"
                         "    for (int i = 0; i < 3; i++) {\n"
                         "        a = i;\n"
                         "        b = i;\n"
                         "    }\n"
                         "}\n");
    AUTO(vec_deinit) line_start_list starts = {0};
    build("gcc -O3 -g -o prog loop.c");
    assert_true(debug_info_line_starts(info, "loop.c", 4, &starts));
    assert_int_equal(starts.count, 3);
    build("clang -O2 -g -o prog loop.c");
    assert_false(debug_info_line_starts(info, "loop.c", 4, &starts));
}

static void assert_by_reference(const char *name, size_t count, bool expected) {
    const struct prototype *prototype = prototype_of(name);
    assert_int_equal(prototype->parameter_count, count);
    for (size_t i = 0; i < count; i++)
        if (prototype->parameters[i].type->by_reference != expected)
            fail_msg("wrong for %s", prototype->parameters[i].type->name);
}

static void classes_are_passed_as_the_abi_says(void **state) {
    (void)state;
    static const char *const commands[] = {
        "g++ -std=c++17 -g -o prog ./classes.cc ./shape.cc",
        "cp prog other && dwz -m $PWD/common.debug prog other",
        "g++ -std=c++17 -gdwarf-4 -fdebug-types-section -o prog ./classes.cc ./shape.cc",
        "clang++ -std=c++17 -g -o prog ./classes.cc ./shape.cc",
    };
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
        build(commands[i]);
        assert_by_reference("shop::in_registers", 3, false);
        assert_by_reference("shop::by_reference", 6, true);
        assert_int_equal(prototype_of("shop::in_registers")->parameters[0].type->member_count, 1);

        const struct variable *classes = prototype_of("shop::by_reference")->parameters;
        assert_string_equal(classes[4].type->members[0].type->template_types[0]->own_name,
                            "shop::Node");
        assert_int_equal(classes[5].type->size, 32);

        const struct prototype *ignores = prototype_of("shop::ignores");
        assert_int_equal(ignores->parameter_count, 4);
        assert_true(ignores->parameters[1].type->by_reference);
        assert_string_equal(ignores->parameters[2].name, "kept");

        assert_int_equal(prototype_of("shop::packed<float, char>")->parameter_count, 3);
        const struct prototype *constructor = prototype_of("shop::Derived::Derived");
        assert_int_equal(constructor->parameter_count, 2);
        assert_string_equal(constructor->parameters[1].name, "value");

        const struct type *shape = type_target(prototype_of("shop::sides_of")->parameters[0].type);
        assert_int_equal(shape->member_count, 2);
        assert_string_equal(shape->members[1].name, "sides");
    }
}

static void rust_enums_have_variants(void **state) {
    (void)state;
    build("rustc -Awarnings -g -Cprefer-dynamic -o prog ./cases.rs");
    const struct prototype *describe = prototype_of("cases::describe");
    assert_text(describe, "fn describe(shape: cases::Shape, name: &str, "
                          "next: core::option::Option<&u8>, letter: char) -> usize");
    const struct type *shape = describe->parameters[0].type, *next = describe->parameters[2].type;
    assert_int_equal(shape->variant_count, 3);
    assert_string_equal(shape->variants[1].member.type->members[0].name, "side");
    assert_int_equal(shape->variants[2].discriminant, 2);
    assert_int_equal(next->discriminant->type->size, 8);
    assert_true(!next->variants[0].otherwise && next->variants[1].otherwise);

    assert_false(describe->optimised);
    assert_false(prototype_of("cases::keeps_one")->optimised);
    build("rustc -Awarnings -g -O -Cprefer-dynamic -o prog cases.rs");
    assert_true(prototype_of("cases::keeps_one")->optimised);
}

static void go_results_are_not_parameters(void **state) {
    (void)state;
    build("go build -o prog ./results.go");
    const struct prototype *divide = prototype_of("main.divide");
    assert_text(divide,
                "func main.divide(text string, apply func(int) int) (quotient int, err error)");
    assert_in_register(&divide->parameters[0], 0, RAX);
    assert_in_register(&divide->parameters[0], 1, RBX);
    assert_int_equal(divide->parameters[1].type->kind, TYPE_POINTER);
    assert_int_equal(divide->results[1].type->size, 16);
    assert_text(prototype_of("main.deferring"), "func main.deferring() (string, int)");
}

// Declarations

static int copy_sources(void **state) {
    AUTO_FREE char *root = getcwd(NULL, 0);
    int status = scratch_enter(state);
    if (status == 0)
        shell("cp '%s'/tests/unit/debuginfo/programs/* .", root);
    return status;
}

static int tear_down(void **state) {
    (void)state;
    close_program();
    return 0;
}

#define TEST(name) cmocka_unit_test_teardown(name, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(every_format_gives_the_same_prototypes),
        TEST(line_tables_alone_give_no_prototype),
        TEST(a_clone_keeps_the_order_of_the_source),
        TEST(a_frame_that_is_not_yet_made_gives_no_place),
        TEST(folded_functions_are_typed_by_their_first_name),
        TEST(a_line_has_one_address_for_each_copy),
        TEST(lines_at_one_address_see_their_own_values),
        TEST(an_unrolled_loop_is_whole_or_said_not_to_be),
        TEST(classes_are_passed_as_the_abi_says),
        TEST(rust_enums_have_variants),
        TEST(go_results_are_not_parameters),
    };
    return cmocka_run_group_tests(tests, copy_sources, scratch_leave);
}
