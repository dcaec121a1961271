// An error is a value: a function that can fail returns NULL or an error that its caller owns.
#pragma once

#include "base/cleanup.h"

struct error;

#define NEW_ERROR MUST_USE __attribute__((returns_nonnull))

NEW_ERROR struct error *error_create(const char *format, ...) PRINTF_LIKE(1);
// "<message>: <the description of errnum>"
NEW_ERROR struct error *error_errno(int errnum, const char *format, ...) PRINTF_LIKE(2);
// Puts "<context>: " before the message. NULL stays NULL.
MUST_USE struct error *error_wrap(struct error *error, const char *format, ...) PRINTF_LIKE(2);
// Adds an indented line that says what to do. NULL stays NULL.
MUST_USE struct error *error_hint(struct error *error, const char *format, ...) PRINTF_LIKE(2);
// Of several errors, any of which may be NULL, keeps the first and destroys the rest.
void error_keep_first(struct error **first, struct error *next);
void error_destroy(struct error *error);
DEFINE_GUARD(struct error *, error_destroy)

const char *error_message(const struct error *error);
// The errno that caused it, or 0.
int error_errnum(const struct error *error);
// Destroys an error that `errnum` caused and gives NULL; gives back any other.
MUST_USE struct error *error_unless(struct error *error, int errnum);

// Returns from the calling function if `call` fails.
#define TRY(call)                                                                                  \
    do {                                                                                           \
        struct error *try_error_ = (call);                                                         \
        if (try_error_)                                                                            \
            return try_error_;                                                                     \
    } while (0)
