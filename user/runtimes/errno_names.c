#include "runtimes/errno_names.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

enum {
    MAX_ERRNO = 4095
};

const char *errno_name(int number) {
    return number > 0 ? strerrorname_np(number) : NULL;
}

int errno_of_name(const char *name) {
    static const struct {
        const char *name;
        int number;
    } second_names[] = {
        {"EWOULDBLOCK", EWOULDBLOCK}, {"ENOTSUP", ENOTSUP}, {"EDEADLOCK", EDEADLOCK}};
    for (size_t i = 0; i < ARRAY_SIZE(second_names); i++)
        if (text_equal(second_names[i].name, name))
            return second_names[i].number;
    for (int number = 1; number <= MAX_ERRNO; number++)
        if (text_equal(errno_name(number) ?: "", name))
            return number;
    return 0;
}
