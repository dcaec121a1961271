// For the tests of types and prototypes.
#pragma once

#include "tests/unit/scratch.h"

#include "types/prototype.h"

static inline void must(struct error *error) {
    if (error)
        fail_msg("%s", error_message(error));
}

static inline void assert_text(const struct prototype *prototype, const char *expected) {
    assert_non_null(prototype);
    AUTO(buf_deinit) struct buf text = {0};
    prototype_add_text(&text, prototype, prototype->name);
    assert_string_equal(buf_text(&text), expected);
}
