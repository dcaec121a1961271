#include "arch/libc.h"

#include "arch/arch.h"

enum {
    MAX_INSTRUCTIONS = 12
};

const char arch_stat_type[] =
    "struct { dev_t st_dev; ino_t st_ino; nlink_t st_nlink; mode_t st_mode; uid_t st_uid;"
    "  gid_t st_gid; dev_t st_rdev; off_t st_size; blksize_t st_blksize; blkcnt_t st_blocks;"
    "  struct timespec st_atim, st_mtim, st_ctim; }";

const char arch_epoll_event_type[] =
    "struct __attribute__((packed)) { uint32_t events; uint64_t data; }";

// glibc adds the thread pointer to a word of its global offset table or, linked statically, to a
// constant. musl adds the offset of a member of its `struct pthread`.
bool arch_errno_place(struct slice code, uint64_t address, struct errno_place *place) {
    bool has_thread_pointer = false;
    *place = (struct errno_place){0};
    for (size_t count = 0, at = 0; count < MAX_INSTRUCTIONS && at < code.length; count++) {
        struct instruction instruction;
        instruction_decode((struct slice){code.data + at, code.length - at}, address + at,
                           &instruction);
        at += instruction.length;
        const struct operand *operand = &instruction.operand;
        if (instruction.flow != FLOW_NEXT)
            return instruction.flow == FLOW_RETURN && has_thread_pointer;
        if (!(instruction.writes & register_bit(RESULT_REGISTER)))
            continue;
        bool absolute = operand->base == CPU_NO_REGISTER && operand->index == CPU_NO_REGISTER;
        if (instruction.thread_local && absolute && !operand->displacement)
            has_thread_pointer = true;
        else if (operand->memory && operand->base == CPU_PC && !place->slot)
            place->slot = instruction_target(&instruction);
        else if (instruction.operation == OPERATION_ASSIGN && !operand->memory &&
                 (absolute ||
                  (instruction_offsets_register(&instruction) && operand->base == RESULT_REGISTER)))
            place->offset += operand->displacement;
        else
            return false;
    }
    return false;
}
