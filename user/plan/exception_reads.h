// The read list that finds the type and the message of a C++ exception or a Rust panic.
#pragma once

#include "plan/hook.h"
#include "plan/op_list.h"

// `exception` gives the address of the _Unwind_Exception.
void ops_read_exception(struct op_list *ops, const struct operand *exception, struct hook *hook);
