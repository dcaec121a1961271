// The other files that a binary leads to: debug files, the cache of them, and libraries.
#include "tests/unit/scratch.h"

#include <dwarf.h>
#include <errno.h>

#include "elf/debug_cache.h"
#include "elf/libraries.h"
#include "elf/root.h"

#define BUILD_ID "0123456789abcdef"
#define BY_BUILD_ID "root/usr/lib/debug/.build-id/01/23456789abcdef.debug"

// Leaves a stripped `prog` and its `debug`.
static void build_split(void) {
    write_file("a.c", "struct pair { int left, right; };\n"
                      "static int hidden(struct pair p) { return p.left + p.right; }\n"
                      "int main(void) { return hidden((struct pair){0, 0}); }\n");
    shell("gcc -g -Wl,--build-id=0x" BUILD_ID " -o whole a.c && "
          "objcopy --only-keep-debug whole debug && strip -o prog whole");
}

static const char *first_unit_name(struct object *object) {
    Dwarf *dwarf = object_dwarf(object);
    Dwarf_CU *unit = NULL;
    Dwarf_Die die;
    while (dwarf && dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0)
        if (dwarf_tag(&die) == DW_TAG_compile_unit)
            return dwarf_diename(&die);
    return NULL;
}

static bool has_debug_file(const char *path, const struct debug_search *search) {
    OPEN_OBJECT(object, path, search);
    bool named = object_find_function(object, "hidden");
    assert_int_equal(first_unit_name(object) != NULL, named);
    return named;
}

static void links_stay_within_the_root(void **state) {
    (void)state;
    build_split();
    struct debug_search search = {.root = "root"};
    shell("mkdir -p $(dirname " BY_BUILD_ID ") && ln -s /inside " BY_BUILD_ID);
    assert_false(has_debug_file("prog", &search));
    shell("cp debug root/inside");
    assert_true(has_debug_file("prog", &search));
    assert_false(has_debug_file("prog", NULL));

    shell("mkfifo root/pipe");
    assert_int_equal(open_in_root("root", "/../pipe"), -1);
    assert_int_equal(errno, EINVAL);
}

static void a_file_from_another_build_is_refused(void **state) {
    (void)state;
    build_split();
    shell("objcopy --add-gnu-debuglink=debug prog && mkdir .debug && mv debug .debug");
    assert_true(has_debug_file("prog", NULL));
    shell("gcc -g -o .debug/debug a.c");
    assert_false(has_debug_file("prog", NULL));

    shell("gcc -g -Wl,--build-id=none -o debug a.c && "
          "objcopy --strip-all --add-gnu-debuglink=debug debug prog");
    assert_true(has_debug_file("prog", NULL));
    shell("echo >> debug");
    assert_false(has_debug_file("prog", NULL));
}

// A symbol in the middle of an instruction, as a forged or damaged file could have.
static void expect_stray_symbol(const struct debug_search *search, bool believed) {
    OPEN_OBJECT(object, "prog", search);
    function_named(object, "hidden");
    uint64_t address;
    assert_int_equal(object_find_function(object, "stray") != NULL, believed);
    assert_int_equal(object_find_symbol(object, "stray", &address), believed);
}

static void only_a_safe_file_says_where_code_is(void **state) {
    (void)state;
    build_split();
    shell("text=$(objdump -h whole | awk '$2 == \".text\" { print $4 }') && "
          "hidden=$(nm whole | awk '$3 == \"hidden\" { print $1 }') && "
          "objcopy --add-symbol stray=.text:$((0x$hidden - 0x$text + 2)),function debug && "
          "mkdir -p cache $(dirname " BY_BUILD_ID ") && chmod 644 debug && chmod 755 prog && "
          "cp -p debug cache/" BUILD_ID ".debug && cp -p debug " BY_BUILD_ID);
    expect_stray_symbol(&(struct debug_search){.cache_dir = "cache"}, false);
    expect_stray_symbol(&(struct debug_search){.root = "root"}, true);
    shell("chmod 666 " BY_BUILD_ID);
    expect_stray_symbol(&(struct debug_search){.root = "root"}, false);
}

static void every_compression_is_read(void **state) {
    (void)state;
    static const char *const kinds[] = {"zlib", "zlib-gnu", "zstd"};
    build_split();
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        shell("objcopy --compress-debug-sections=%s whole packed", kinds[i]);
        OPEN_OBJECT(object, "packed", NULL);
        assert_string_equal(first_unit_name(object), "a.c");
    }
}

static void store_in_cache(const struct debug_search *search) {
    AUTO_CLOSE int fd = open("debug", O_RDONLY);
    debug_cache_store(search, "entry", fd);
}

static void the_cache_is_private_and_follows_no_link(void **state) {
    (void)state;
    const struct debug_search search = {.cache_dir = "cache"};
    write_file("debug", "contents");
    store_in_cache(&search);
    shell("test \"$(stat -c %%a cache cache/* | xargs)\" = '700 600' && cmp debug cache/entry");

    shell("echo kept > other && ln -sf ../other cache/entry");
    assert_int_equal(debug_cache_open(&search, "entry"), -1);
    store_in_cache(&search);
    shell("test $(cat other) = kept && cmp debug cache/entry && test $(ls -A cache | wc -l) = 1");

    shell("rm -r cache && mkdir elsewhere && ln -s elsewhere cache");
    store_in_cache(&search);
    store_in_cache(&(struct debug_search){.cache_dir = "./cache/node0/cache", .data_root = "."});
    shell("rmdir elsewhere");
}

static void shared_dwarf_is_found(void **state) {
    (void)state;
    build_split();
    shell("mkdir bin && cp whole bin/one && cp whole bin/two && "
          "dwz -m shared -M ../shared bin/one bin/two && "
          "objcopy --compress-debug-sections=zstd shared");
    OPEN_OBJECT(object, "bin/one", NULL);
    assert_non_null(dwarf_getalt(object_dwarf(object)));

    shell("rm shared && mkfifo shared");
    OPEN_OBJECT(alone, "bin/one", NULL);
    assert_null(object_dwarf(alone));
}

static void embedded_symbols_are_read(void **state) {
    (void)state;
    build_split();
    shell("strip --strip-debug debug && xz debug && "
          "objcopy --add-section .gnu_debugdata=debug.xz prog");
    OPEN_OBJECT(object, "prog", NULL);
    function_named(object, "hidden");
    assert_false(object_is_stripped(object));
}

// The loader itself is the judge.
static void expect_libraries(const char *program, const char *library_path, const char *preload) {
    OPEN_OBJECT(object, program, NULL);
    AUTO(vec_deinit) path_list paths = {0};
    libraries_find(object, NULL, library_path, preload, &paths);
    AUTO(buf_deinit) struct buf found = {0};
    VEC_FOREACH (path, &paths) {
        buf_printf(&found, " %s", *path);
        free(*path);
    }
    shell("realpath %s | sort > found && LD_LIBRARY_PATH=%s LD_PRELOAD=%s "
          "LD_TRACE_LOADED_OBJECTS=1 %s | grep -o '[^[:space:]]*/[^ ]*' | xargs realpath | sort | "
          "diff - found",
          buf_text(&found), library_path, preload, program);
}

static void libraries_are_those_that_the_loader_finds(void **state) {
    (void)state;
    write_file("main.c", "int main(void) { return 0; }");
    shell("mkdir -p app/bin app/lib other foreign && "
          "cc='gcc -Wl,--no-as-needed -Lapp/lib -Wl,-rpath-link,app/lib main.c' && "
          "$cc -shared -o app/lib/libinner.so -lm && $cc -shared -o app/lib/libouter.so -linner && "
          "$cc -o app/bin/rpath -louter -Wl,--disable-new-dtags,-rpath,'$ORIGIN/../lib' && "
          "$cc -o app/bin/runpath -louter -Wl,--enable-new-dtags,-rpath,'${ORIGIN}/../lib' && "
          "cp app/lib/* other && cp other/libinner.so extra.so && ln -s app/bin/rpath link && "
          "cp other/libouter.so foreign && "
          "printf '\\267' | dd of=foreign/libouter.so bs=1 seek=18 conv=notrunc status=none");
    expect_libraries("./link", "other", "");
    expect_libraries("app/bin/runpath", "", "");
    expect_libraries("app/bin/runpath", "foreign:other", "./extra.so");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(links_stay_within_the_root),
        SCRATCH_TEST(a_file_from_another_build_is_refused),
        SCRATCH_TEST(only_a_safe_file_says_where_code_is),
        SCRATCH_TEST(every_compression_is_read),
        SCRATCH_TEST(the_cache_is_private_and_follows_no_link),
        SCRATCH_TEST(shared_dwarf_is_found),
        SCRATCH_TEST(embedded_symbols_are_read),
        SCRATCH_TEST(libraries_are_those_that_the_loader_finds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
