// A call's arguments in the order of its parameters, and fitted into one line of text.
#pragma once

#include "query/model.h"

// The slices are JSON values, and may be absent.
struct invocation {
    const struct traced_function *function;
    struct slice args, kwargs, tag;
};

struct argument {
    struct slice name; // a JSON string; absent if it has none
    struct slice value;
    bool added; // by --read: the signature has no such parameter
};

typedef VEC(struct argument) argument_list;

// A record keeps named and unnamed arguments apart. This appends them as the function's signature
// has them, or without one the unnamed first.
void invocation_list_arguments(const struct invocation *invocation, argument_list *arguments);

// 7, path="a.db". Where that is wider than `width`, structs and arrays are cut first, then strings
// and numbers, and last what --read and --tag asked for.
void describe_arguments(struct buf *out, const struct invocation *invocation, size_t width);
// open_db(path="a.db")
void describe_invocation(struct buf *out, const struct invocation *invocation, size_t width);
void describe_call(struct buf *out, const struct traced_call *call, size_t width);
