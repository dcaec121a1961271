// Scope guards: a variable declared with one of these is released when it leaves scope.
#pragma once

#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define MUST_USE __attribute__((warn_unused_result))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

// `AUTO(buf_deinit) struct buf text = {0};` calls buf_deinit(&text).
#define AUTO(function) __attribute__((cleanup(function)))
#define AUTO_FREE AUTO(freep)
#define AUTO_CLOSE AUTO(closep)

// Defines `<destroy>p`, the guard for a handle: `AUTO(object_destroyp) struct object *object`.
#define DEFINE_GUARD(type, destroy)                                                                \
    static inline void destroy##p(__typeof__(type) *handle) {                                      \
        if (*handle)                                                                               \
            destroy(*handle);                                                                      \
    }

// Hands a guarded pointer to a new owner.
#define TAKE(pointer)                                                                              \
    ({                                                                                             \
        __typeof__(pointer) taken_ = (pointer);                                                    \
        (pointer) = NULL;                                                                          \
        taken_;                                                                                    \
    })

static inline void freep(void *pointer) {
    free(*(void **)pointer);
}

static inline void closep(int *fd) {
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

// Hands a guarded descriptor to a new owner.
static inline int take_fd(int *fd) {
    int taken = *fd;
    *fd = -1;
    return taken;
}
