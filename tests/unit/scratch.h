// For tests that build small programs: each runs in an empty directory of its own.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <stdio.h>

#include "elf/object.h"

#define SCRATCH_TEST(test) cmocka_unit_test_setup_teardown(test, scratch_enter, scratch_leave)

PRINTF_LIKE(1) static inline void shell(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *script = str_vformat(format, arguments);
    va_end(arguments);
    if (system(script) != 0)
        fail_msg("this failed: %s", script);
}

static inline int scratch_enter(void **state) {
    *state = str_copy("/tmp/tracer-test-XXXXXX");
    return mkdtemp(*state) ? chdir(*state) : -1;
}

static inline int scratch_leave(void **state) {
    AUTO_FREE char *directory = *state;
    int status = chdir("/");
    shell("rm -rf %s", directory);
    return status;
}

static inline void write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

static inline struct object *open_object(const char *path, const struct debug_search *search) {
    struct object *object = NULL;
    struct error *error = object_open(open(path, O_RDONLY | O_CLOEXEC), path, search, &object);
    if (error)
        fail_msg("%s", error_message(error));
    return object;
}

#define OPEN_OBJECT(name, path, ...)                                                               \
    AUTO(object_destroyp) struct object *(name) = open_object(path, __VA_ARGS__)

static inline const struct function *function_named(struct object *object, const char *symbol) {
    const struct function *function = object_find_function(object, symbol);
    if (!function) {
        fail_msg("%s has no function %s", object_path(object), symbol);
        abort();
    }
    return function;
}
