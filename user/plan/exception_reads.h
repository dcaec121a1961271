// The read list that finds the type and the message of a C++ exception or a Rust panic.
#pragma once

#include "runtimes/throw_capture.h"
#include "values/op_list.h"

// `exception` gives the address of the _Unwind_Exception.
void ops_read_exception(struct op_list *ops, const struct operand *exception,
                        struct throw_capture *throw_capture);
