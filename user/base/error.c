#include "base/error.h"

#include <string.h>

#include "base/alloc.h"

struct error {
    char *message;
    int errnum;
};

#define FORMAT_ARGUMENTS(format)                                                                   \
    ({                                                                                             \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        char *formatted = str_vformat(format, arguments);                                          \
        va_end(arguments);                                                                         \
        formatted;                                                                                 \
    })

struct error *error_create(const char *format, ...) {
    struct error *error = NEW(struct error);
    error->message = FORMAT_ARGUMENTS(format);
    return error;
}

struct error *error_errno(int errnum, const char *format, ...) {
    AUTO_FREE char *what = FORMAT_ARGUMENTS(format);
    struct error *error = error_create("%s: %s", what, strerror(errnum));
    error->errnum = errnum;
    return error;
}

static struct error *with_message(struct error *error, char *message) {
    free(error->message);
    error->message = message;
    return error;
}

struct error *error_wrap(struct error *error, const char *format, ...) {
    if (!error)
        return NULL;
    AUTO_FREE char *context = FORMAT_ARGUMENTS(format);
    return with_message(error, str_format("%s: %s", context, error->message));
}

struct error *error_hint(struct error *error, const char *format, ...) {
    if (!error)
        return NULL;
    AUTO_FREE char *hint = FORMAT_ARGUMENTS(format);
    return with_message(error, str_format("%s\n  %s", error->message, hint));
}

void error_keep_first(struct error **first, struct error *next) {
    if (*first)
        error_destroy(next);
    else
        *first = next;
}

void error_destroy(struct error *error) {
    if (error)
        free(error->message);
    free(error);
}

const char *error_message(const struct error *error) {
    return error->message;
}

int error_errnum(const struct error *error) {
    return error->errnum;
}

struct error *error_unless(struct error *error, int errnum) {
    if (!error || error->errnum != errnum)
        return error;
    error_destroy(error);
    return NULL;
}
