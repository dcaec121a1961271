// The decoder's cache gives what a fresh decoding does.
#include <dlfcn.h>

#include "arch/x86_64/decode.h"
#include "tests/unit/scratch.h"

static void expect_same_at_every_offset(struct slice bytes) {
    for (size_t at = 0; at < bytes.length; at++) {
        // Now and then the code ends within the instruction.
        size_t left = bytes.length - at;
        struct slice rest = {bytes.data + at, at % 7 || left < 9 ? left : at % 9};
        struct instruction fresh, cached;
        instruction_decode_afresh(rest, at, &fresh);
        instruction_decode(rest, at, &cached);
#define SAME(field) (fresh.field == cached.field)
        if (!(SAME(address) && SAME(length) && SAME(flow) && SAME(probing) && SAME(operation) &&
              SAME(condition) && SAME(reg) && SAME(reads) && SAME(writes) && SAME(vector_reads) &&
              SAME(vector_writes) && SAME(operand.base) && SAME(operand.index) &&
              SAME(operand.memory) && SAME(operand.displacement) && SAME(narrow) && SAME(plain) &&
              SAME(loads) && SAME(stores) && SAME(implausible)))
            fail_msg("the instruction at %zu, which starts %02hhx %02hhx %02hhx", at, rest.data[0],
                     rest.data[1], rest.data[2]);
    }
}

static void test_code_of_the_c_library(void **state) {
    (void)state;
    Dl_info library;
    assert_true(dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &library));
    OPEN_OBJECT(object, library.dli_fname, &(struct debug_search){0});
    size_t count;
    const struct address_range *code = object_code_ranges(object, &count);
    assert_true(count > 0);
    expect_same_at_every_offset(object_bytes(object, code->start));
}

static void test_random_bytes(void **state) {
    (void)state;
    static char bytes[1 << 20];
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof bytes; i++) {
        seed = seed * 6364136223846793005 + 1;
        bytes[i] = (char)(seed >> 56);
    }
    expect_same_at_every_offset((struct slice){bytes, sizeof bytes});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_code_of_the_c_library),
        cmocka_unit_test(test_random_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
