// Allocation that does not fail: without memory the process aborts, which harms no traced program.
// Bound any size that comes from input before asking for it.
#pragma once

#include <stdarg.h>
#include <stddef.h>

#include "base/cleanup.h"

#define NEVER_NULL __attribute__((returns_nonnull))

NEVER_NULL void *mem_alloc(size_t size);
NEVER_NULL void *mem_zeroed(size_t count, size_t size);
NEVER_NULL void *mem_resize(void *memory, size_t count, size_t size);
NEVER_NULL void *mem_copy(const void *memory, size_t size);
NEVER_NULL char *str_copy(const char *text);
NEVER_NULL char *str_copy_n(const char *text, size_t length);
NEVER_NULL char *str_format(const char *format, ...) PRINTF_LIKE(1);
NEVER_NULL char *str_vformat(const char *format, va_list arguments);

#define NEW(type) ((type *)mem_zeroed(1, sizeof(type)))
