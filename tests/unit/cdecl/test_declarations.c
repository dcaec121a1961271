// Types and prototypes from C declarations: headers, signatures and the table of libc's calls.
#include "tests/unit/prototypes.h"

#include "base/io.h"
#include "base/text.h"
#include "cdecl/declarations.h"
#include "debuginfo/debug_info.h"

static struct declarations *declarations;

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
        shell("echo 'int main(void) {}' | gcc -w -gdwarf-%d -fno-eliminate-unused-debug-types "
              "-D_GNU_SOURCE -include ./layouts.h -o prog -x c -",
              version);
        OPEN_OBJECT(object, "prog", NULL);
        struct debug_info *info = debug_info_create(object);
        for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
            const char *space = strchr(names[i], ' ');
            const struct type *compiled = debug_info_find_type(info, space ? space + 1 : names[i]);
            assert_non_null(compiled);
            assert_same_layout(parse_type(names[i]), compiled);
        }
        debug_info_destroy(info);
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
        shell("cp '%s'/tests/unit/cdecl/headers/* '%s'/user/cdecl/libc_calls.txt .", root, root);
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
    return 0;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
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
