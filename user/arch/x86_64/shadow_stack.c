#include "arch/shadow_stack.h"

#include <cpuid.h>
#include <elf.h>
#include <string.h>

#include "base/cursor.h"

enum {
    CPUID_EXTENDED_FEATURES = 7,
    PROPERTY_ALIGNMENT = 8,
};

bool arch_cpu_has_shadow_stacks(void) {
    unsigned eax, ebx, ecx, edx;
    return __get_cpuid_count(CPUID_EXTENDED_FEATURES, 0, &eax, &ebx, &ecx, &edx) &&
           (ecx & bit_SHSTK);
}

enum shadow_stack_state arch_shadow_stack_state(const char *status) {
    const char *line = strstr(status, "\nx86_Thread_features:");
    if (!line)
        return SHADOW_STACK_UNSUPPORTED;
    const char *feature = strstr(line, "shstk");
    return feature && feature < strchrnul(line + 1, '\n') ? SHADOW_STACK_ON : SHADOW_STACK_OFF;
}

// glibc.cpu.hwcaps=SHSTK turns the feature on, and -SHSTK turns it off.
enum shadow_stack_request arch_shadow_stack_request(const char *tunables) {
    if (!tunables)
        return SHADOW_STACK_NOT_REQUESTED;
    if (strstr(tunables, "glibc.cpu.x86_shstk=on"))
        return SHADOW_STACK_FORCED;
    bool asked = strstr(tunables, "=SHSTK") || strstr(tunables, ",SHSTK") ||
                 strstr(tunables, "glibc.cpu.x86_shstk=permissive");
    return asked ? SHADOW_STACK_IF_MARKED : SHADOW_STACK_NOT_REQUESTED;
}

// The segment is one note, whose body is a list of properties: a type, a size and padded data.
bool arch_marks_shadow_stack(struct slice properties) {
    struct cursor cursor = cursor_over(properties.data, properties.length);
    cursor_bytes(&cursor, sizeof(Elf64_Nhdr) + sizeof ELF_NOTE_GNU);
    while (cursor_left(&cursor)) {
        uint64_t type = cursor_unsigned(&cursor, sizeof(uint32_t));
        uint64_t size = cursor_unsigned(&cursor, sizeof(uint32_t));
        if (type == GNU_PROPERTY_X86_FEATURE_1_AND)
            return cursor_unsigned(&cursor, sizeof(uint32_t)) & GNU_PROPERTY_X86_FEATURE_1_SHSTK;
        cursor_bytes(&cursor, (size + PROPERTY_ALIGNMENT - 1) & -(uint64_t)PROPERTY_ALIGNMENT);
    }
    return false;
}
