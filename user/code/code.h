// Where a function's probes go and how its exit can be seen safely, judged from machine code.
// What is returned lives as long as the `struct code`.
#pragma once

#include "code/register_view.h"
#include "elf/object.h"

struct cfg;
struct code;

// What a process does that limits where its probes may go. Most make some uretprobes unsafe.
enum hazard {
    HAZARD_ALWAYS = 1 << 0,       // set for every process: `unsafe_with` it means never safe
    HAZARD_UNWINDS = 1 << 1,      // exceptions, panics, thread exit and cancellation
    HAZARD_WALKS = 1 << 2,        // backtraces and garbage collectors
    HAZARD_SWITCHES = 1 << 3,     // fibers and Go
    HAZARD_SIGNAL_STACK = 1 << 4, // handlers on an alternate stack, or that do any of those
    HAZARD_FORBIDDEN = 1 << 5, // not from code: the user, the kernel or the call depth forbids all
    // Not from code either. Most kernels leave a process's shadow stack out of step when they run a
    // probed call, which kills the process, so a plan made with this hazard has no probe on a call.
    HAZARD_SHADOW_STACK = 1 << 6,
    // A handler may mend a fault and let the thread go on, as some garbage collectors do. A plan
    // made with this hazard moves no exit across an instruction that can fault.
    HAZARD_RESUMES_FAULTS = 1 << 7,
    HAZARD_HEAP_PROFILER = 1 << 8, // the stack may be walked from inside malloc or free
};

struct hazards {
    unsigned kinds;
    const char *evidence; // for people: "imports __cxa_throw"; NULL if there are none
};

struct probe_point {
    uint64_t address;
    struct register_view view;
    uint8_t condition; // on a branch, a hit counts only if this holds; or CONDITION_ALWAYS
    bool stepped;      // it makes the kernel single-step the instruction
};

enum exit_kind {
    EXIT_RETURN,
    EXIT_TAIL_CALL,
    EXIT_INDIRECT_JUMP, // a tail call if `target` is outside the function's ranges, or is its entry
};

struct code_exit {
    struct probe_point point;
    enum exit_kind kind;
    struct operand target; // where a jump leads; not set for a return
    // Operations of the plan that must run first, to bring the registers to what `point.view` says.
    uint32_t first_op, op_count;
};

struct code_request {
    struct register_set arguments, result; // what must be readable at the entry, and at each exit
    unsigned hazards; // those already known in the process that it is planned for
    bool unmoved;     // probe the first instruction and the `ret`s themselves
    // The process's files in the loader's order, to see where a tail call to an import leads.
    struct code *const *loaded;
    size_t loaded_count;
};

struct code_plan {
    struct probe_point entry;
    const struct probe_point *loops; // branches that come back to the entry within one call
    size_t loop_count;
    const struct code_exit *exits; // all the ways out, given even where a uretprobe is safe
    size_t exit_count;
    const struct read_op *ops;
    // A uretprobe at the entry is safe in a process with none of these hazards. It always holds
    // HAZARD_FORBIDDEN, and HAZARD_ALWAYS if the entry was placed where none can be set.
    unsigned unsafe_with;
    const char *reason; // for people: "calls itself", "reaches only known code"
};

enum switch_kind {
    SWITCH_STACK, // to another stack: swapcontext, or one written by hand
    SWITCH_LONGJMP,
    SWITCH_UNWIND, // the unwinder's jump to a handler or a clean-up
};

// An instruction that loads the stack pointer from outside its own frame, or one just before it.
// The operands are to be read before it runs.
struct stack_switch {
    uint64_t address;
    enum switch_kind kind;
    struct operand stack;     // the new stack pointer; for an unwinder, the handler's
    struct operand exception; // SWITCH_UNWIND: the address of the _Unwind_Exception
};

struct code *code_create(struct object *object);
void code_destroy(struct code *code);
DEFINE_GUARD(struct code *, code_destroy)

// An error says, for people, why the function can't be probed safely.
MUST_USE struct error *code_plan_function(struct code *code, const struct function *function,
                                          const struct code_request *request,
                                          const struct code_plan **plan);

// The hazards that loading this file brings into a process. The C library has none: what it can do
// counts against the files that ask it to.
struct hazards code_hazards(struct code *code);
// By address. Go code is not searched.
const struct stack_switch *code_stack_switches(struct code *code, size_t *count);

// Whether callers in this file read all these registers after the call. Compilers drop unused
// results with no sign in DWARF.
bool code_result_is_read(struct code *code, const struct function *function,
                         struct register_set result);
// Whether it is exported or its address is taken, so that its compiler could not see every call.
bool code_has_unseen_callers(struct code *code, const struct function *function);

// Gives the addresses after the first calls and jumps to it. Some may be chance patterns of bytes.
size_t code_return_addresses(struct code *code, const struct function *function,
                             uint64_t *addresses, size_t room);

// What becomes of the argument registers, and of MS_SAVED_VECTOR, before they are written, on some
// path from the entry.
struct entry_uses {
    // Also by a callee in this file. A push, or a callee's saving them on its stack, does not
    // count.
    struct register_set read;
    struct register_set passed_on; // they reach a call, a push or a return, so may be read
};

struct entry_uses code_entry_uses(struct code *code, const struct function *function);

// It lasts until the next question to the handle. NULL if the code can't be understood.
const struct cfg *code_cfg(struct code *code, const struct function *function);

// Appends the functions that an IFUNC's resolver can pick.
void code_resolver_choices(struct code *code, const struct function *resolver,
                           function_list *choices);
// Whether an instruction starts at `address`, going by decoding from its function's entry.
bool code_is_instruction(struct code *code, uint64_t address, bool *stepped);
// Whether the kernel accepts a probe on the instruction that starts there, and runs it rightly.
bool code_takes_probe(struct code *code, uint64_t address);
// The addresses of the function's direct calls to `callee`.
const uint64_t *code_calls_to(struct code *code, const struct function *function,
                              const struct function *callee, size_t *count);
