// Splits C text into tokens. Any bytes are accepted: what is not C becomes punctuation.
#pragma once

#include <stdbool.h>

#include "base/buf.h"
#include "base/vec.h"

enum c_token_kind {
    C_END,
    C_WORD,
    C_NUMBER,
    C_STRING,
    C_CHARACTER,
    C_PUNCTUATION,
};

struct c_token {
    enum c_token_kind kind;
    struct slice text;
    uint8_t pack; // the #pragma pack in force, or 0
    bool system;  // a line marker says that it is from a system header
};

typedef VEC(struct c_token) c_token_list;

// The last token is a C_END. With `qualified`, a word can be a name of C++, Rust or Go:
// "ns::Box<int>::get", "net/http.(*Server).Serve".
void c_tokenize(const char *text, bool qualified, c_token_list *tokens);

static inline bool c_token_is(const struct c_token *token, const char *text) {
    return token->text.data[0] == text[0] && token->text.length == strlen(text) &&
           memcmp(token->text.data, text, token->text.length) == 0;
}

// Whether it is one of the `words`, which spaces separate.
bool c_token_among(const struct c_token *token, const char *words);
