#include "base/alloc.h"

#include <stdio.h>
#include <string.h>

static void *checked(void *memory) {
    if (!memory) {
        fputs("tracer: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *mem_alloc(size_t size) {
    return checked(malloc(size ? size : 1));
}

void *mem_zeroed(size_t count, size_t size) {
    return checked(calloc(count ? count : 1, size ? size : 1));
}

void *mem_resize(void *memory, size_t count, size_t size) {
    return checked(reallocarray(memory, count ? count : 1, size ? size : 1));
}

void *mem_copy(const void *memory, size_t size) {
    void *copy = mem_alloc(size);
    return size ? memcpy(copy, memory, size) : copy;
}

char *str_copy(const char *text) {
    return checked(strdup(text));
}

char *str_copy_n(const char *text, size_t length) {
    return checked(strndup(text, length));
}

char *str_vformat(const char *format, va_list arguments) {
    char *text;
    return checked(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *str_format(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = str_vformat(format, arguments);
    va_end(arguments);
    return text;
}
