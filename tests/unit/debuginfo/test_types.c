// Types and locations, from the DWARF of real compilers and from C declarations.
#include "tests/unit/scratch.h"

#include "base/io.h"
#include "base/text.h"
#include "cdecl/declarations.h"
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
static struct declarations *declarations;

static void must(struct error *error) {
    if (error)
        fail_msg("%s", error_message(error));
}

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

static void assert_text(const struct prototype *prototype, const char *expected) {
    assert_non_null(prototype);
    AUTO(buf_deinit) struct buf text = {0};
    prototype_add_text(&text, prototype, prototype->name);
    assert_string_equal(buf_text(&text), expected);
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

    assert_true(debug_info_name_is_inlined(info, "store"));
    assert_false(debug_info_name_is_inlined(info, "marked"));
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

static void assert_same_layout(const struct type *parsed, const struct type *compiled) {
    if (parsed->kind != compiled->kind || parsed->size != compiled->size ||
        parsed->is_signed != compiled->is_signed || parsed->count != compiled->count ||
        parsed->character != compiled->character || parsed->extended != compiled->extended ||
        parsed->member_count != compiled->member_count ||
        parsed->enumerator_count != compiled->enumerator_count)
        fail_msg("'%s' differs from '%s'", parsed->name, compiled->name);
    for (size_t i = 0; i < parsed->member_count; i++) {
        const struct member *a = &parsed->members[i], *b = &compiled->members[i];
        if (a->bit_offset != b->bit_offset || a->bit_size != b->bit_size)
            fail_msg("%s of '%s' is misplaced", a->name, parsed->name);
        assert_same_layout(a->type, b->type);
    }
    for (size_t i = 0; i < parsed->enumerator_count; i++)
        assert_int_equal(parsed->enumerators[i].value, compiled->enumerators[i].value);
    if (parsed->kind == TYPE_ARRAY)
        assert_same_layout(type_target(parsed), type_target(compiled));
}

static const struct type *parse_type(const char *text) {
    const struct type *type;
    must(declarations_parse_type(declarations, text, &(size_t){0}, &type));
    return type;
}

static void headers_are_laid_out_as_the_compiler_does(void **state) {
    (void)state;
    static const char *const names[] = {
        "struct bits",     "struct packed_bits", "struct pragma_packed", "struct aligned",
        "struct nested",   "enum negative",      "enum high_bit",        "enum wide",
        "enum small",      "struct stat",        "struct epoll_event",   "struct iphdr",
        "struct tcp_info", "struct dirent",      "struct sigaction",     "siginfo_t",
        "pthread_mutex_t", "ucontext_t",         "register_t",           "FILE",
    };
    must(declarations_add_header(declarations, "layouts.h", NULL));
    // The two versions place bit fields differently.
    for (int version = 4; version <= 5; version++) {
        AUTO_FREE char *command =
            str_format("gcc -w -gdwarf-%d -fno-eliminate-unused-debug-types -D_GNU_SOURCE "
                       "-include ./layouts.h -o prog ./functions.c",
                       version);
        build(command);
        for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
            const char *space = strchr(names[i], ' ');
            const struct type *compiled = debug_info_find_type(info, space ? space + 1 : names[i]);
            assert_non_null(compiled);
            assert_same_layout(parse_type(names[i]), compiled);
        }
    }
}

static const struct prototype *from_header(const char *name) {
    return declarations_find(declarations, DECLARED_BY_HEADER, name);
}

static void headers_declare_functions_by_their_symbols(void **state) {
    (void)state;
    must(declarations_add_header(declarations, "layouts.h", NULL));
    assert_text(from_header("renamed"), "int takes_later(const later *item, enum small size)");
    assert_int_equal(type_target(from_header("renamed")->parameters[0].type)->size, sizeof(int));
    assert_null(from_header("not_understood"));
    assert_text(from_header("after_those"), "int after_those(const char *text, int (*)(int))");
    assert_text(from_header("fgets"), "char *fgets(void *s, int size, FILE *stream)");
}

static void signatures_read_back(void **state) {
    (void)state;
    static const char *const same[] = {
        "void f(void)",
        "unsigned long long int f(signed char a, short unsigned, long double c, bool d, ...)",
        "ssize_t f(sqlite3 *db, struct node **list, const uint8_t *const bytes, off_t at)",
        "void (*signal(int number, void (*handler)(int)))(int)",
        "double complex f(int (*grid)[3], unsigned __int128 wide)",
        "int shop::Box<int, 3>::operator()(void *this, const std::string &name)",
        "long github.com/a-b/pkg.(*Server).Serve(long port)",
    };
    const struct prototype *prototype;
    for (size_t i = 0; i < ARRAY_SIZE(same); i++) {
        must(declarations_add_signature(declarations, same[i], &prototype));
        assert_text(prototype, same[i]);
        assert_ptr_equal(declarations_find(declarations, DECLARED_BY_SIGNATURE, prototype->name),
                         prototype);
    }
    must(declarations_add_signature(
        declarations,
        "typedef struct { float x, y; } point; extern point f(point path[n], int n, int g(int));",
        &prototype));
    assert_text(prototype, "point f(point *path, int n, int (*g)(int))");
    assert_ptr_equal(prototype->parameters[0].length, &prototype->parameters[1]);
    assert_int_equal(prototype->results[0].type->members[1].bit_offset, 32);
}

static void mistakes_in_signatures_are_pointed_at(void **state) {
    (void)state;
    static const struct {
        const char *before, *after, *message;
    } mistakes[] = {
        {"int f(int a ", "int b)", "expected ',' or ')'"},
        {"int f(int a", "", "expected ',' or ')'"},
        {"int é(", "point p)", "unknown type 'point'"},
        {"", "f(int a)", "expected the result's type before the name"},
        {"int f", "", "expected '(' and the parameters"},
        {"", "short long f(void)", "'short long' is not a type"},
        {"int f(int a, ", "int a)", "two parameters are named 'a'"},
        {"int f(char s[", "n])", "no integer parameter has this name"},
        {"int f(int a, ", "void)", "a value can't be of type 'void'"},
        {"int f(struct { int a : ", "33; } s)", "'int' can't have a bit field of this width"},
        {"int f(); ", "int g();", "give each function a --signature of its own"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(mistakes); i++) {
        AUTO_FREE char *text = str_format("%s%s", mistakes[i].before, mistakes[i].after);
        int column = strlen(mistakes[i].before) - (strstr(mistakes[i].before, "é") != NULL);
        AUTO_FREE char *expected =
            str_format("--signature: %s\n  %s\n  %*s^", mistakes[i].message, text, column, "");
        const struct prototype *prototype;
        AUTO(error_destroyp)
        struct error *error = declarations_add_signature(declarations, text, &prototype);
        assert_non_null(error);
        if (!text_starts_with(error_message(error), expected))
            fail_msg("%s", error_message(error));
    }
}

static void a_cast_is_told_from_an_expression(void **state) {
    (void)state;
    const struct type *type;
    size_t position = 2;
    must(declarations_parse_type(declarations, "*(char **)(arg0 + 8)", &position, &type));
    assert_string_equal(type->name, "char **");
    assert_int_equal(position, 9);
    assert_true(type_target(parse_type("client *)c"))->incomplete);
    assert_null(parse_type("count * 2)"));
}

static const struct prototype *from_libc(const char *name) {
    return declarations_find(declarations, DECLARED_BY_LIBC, name);
}

// The parser passes over what it can't follow, so a slip in the table would go unnoticed.
static void the_libc_table_agrees_with_the_system_headers(void **state) {
    (void)state;
    // Without line markers they are not system headers, for which the table would stand in.
    shell("cc -E -P -O1 -D_GNU_SOURCE -D_FORTIFY_SOURCE=2 libc.h -o expanded.h");
    must(declarations_add_header(declarations, "expanded.h", NULL));
    AUTO(buf_deinit) struct buf table = {0};
    must(io_read_path("libc_calls.txt", 1 << 20, &table));
    buf_text(&table);
    size_t compared = 0;
    for (char *rest, *line = strtok_r(table.data, "\n", &rest); line;
         line = strtok_r(NULL, "\n", &rest)) {
        if (text_starts_with(line, "//"))
            continue;
        *strchr(line, '(') = '\0';
        const char *name = strrchr(line, ' ') + 1;
        name += strspn(name, "*");
        const struct prototype *ours = from_libc(name), *theirs = from_header(name);
        if (!ours)
            fail_msg("%s is not understood", name);
        if (!ours || !theirs)
            continue;
        bool same =
            ours->variadic == theirs->variadic &&
            ours->parameter_count == theirs->parameter_count &&
            ours->result_count == theirs->result_count &&
            (!ours->result_count || ours->results->type->size == theirs->results->type->size);
        for (size_t i = 0; same && i < ours->parameter_count; i++)
            same = ours->parameters[i].type->size == theirs->parameters[i].type->size &&
                   (ours->parameters[i].type->kind == TYPE_POINTER) ==
                       (theirs->parameters[i].type->kind == TYPE_POINTER);
        if (!same)
            fail_msg("%s differs from its header", name);
        compared++;
    }
    assert_true(compared > 450);
}

static void libc_buffers_are_not_strings(void **state) {
    (void)state;
    assert_text(from_libc("pread64"),
                "ssize_t pread(int fd, void *buf, size_t count, off_t offset)");
    assert_null(from_libc("read")->parameters[1].length);
    assert_string_equal(from_libc("send")->parameters[1].length->name, "len");
    assert_ptr_equal(from_libc("__isoc99_sscanf"), from_libc("sscanf"));
    assert_null(from_libc("64"));
}

static int copy_sources(void **state) {
    AUTO_FREE char *root = getcwd(NULL, 0);
    int status = scratch_enter(state);
    if (status == 0)
        shell("cp '%s'/tests/unit/debuginfo/programs/* '%s'/user/cdecl/libc_calls.txt .", root,
              root);
    return status;
}

static int set_up(void **state) {
    (void)state;
    declarations = declarations_create();
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    declarations_destroy(declarations);
    close_program();
    return 0;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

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
        TEST(headers_are_laid_out_as_the_compiler_does),
        TEST(headers_declare_functions_by_their_symbols),
        TEST(signatures_read_back),
        TEST(mistakes_in_signatures_are_pointed_at),
        TEST(a_cast_is_told_from_an_expression),
        TEST(the_libc_table_agrees_with_the_system_headers),
        TEST(libc_buffers_are_not_strings),
    };
    return cmocka_run_group_tests(tests, copy_sources, scratch_leave);
}
