// The excerpt of the kernel's types, against the whole as libbpf reads it.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "base/alloc.h"
#include "probe/kernel_types.h"
#include "probe/type_excerpt.h"

static const struct btf_type *plain_type(const struct btf *types, __u32 id) {
    return btf__type_by_id(types, btf__resolve_type(types, id));
}

static void expect_same_layout(const struct btf *kernel, __u32 kernel_id, const struct btf *excerpt,
                               __u32 excerpt_id) {
    const struct btf_type *whole = plain_type(kernel, kernel_id);
    const struct btf_type *copy = plain_type(excerpt, excerpt_id);
    assert_int_equal(btf_kind(copy), btf_kind(whole));
    assert_int_equal(btf__resolve_size(excerpt, excerpt_id), btf__resolve_size(kernel, kernel_id));
    if (!btf_is_composite(whole))
        return;
    assert_int_equal(btf_vlen(copy), btf_vlen(whole));
    for (unsigned i = 0; i < btf_vlen(whole); i++) {
        const struct btf_member *expected = &btf_members(whole)[i], *found = &btf_members(copy)[i];
        assert_string_equal(btf__name_by_offset(excerpt, found->name_off),
                            btf__name_by_offset(kernel, expected->name_off));
        assert_int_equal(btf_member_bit_offset(copy, i), btf_member_bit_offset(whole, i));
        assert_int_equal(btf_member_bitfield_size(copy, i), btf_member_bitfield_size(whole, i));
        expect_same_layout(kernel, expected->type, excerpt, found->type);
    }
}

static void excerpt_has_the_wanted_struct_whole_and_no_other(void **state) {
    (void)state;
    AUTO(btf__freep) struct btf *kernel = btf__parse_raw(KERNEL_TYPES_PATH);
    AUTO(btf__freep) struct btf *wanted = btf__new_empty();
    if (!kernel) {
        fprintf(stderr, "BTF IS UNAVAILABLE: this test needs " KERNEL_TYPES_PATH "\n");
        assert_null(getenv("CI"));
        skip();
    }
    btf__add_struct(wanted, "task_struct", 0);
    AUTO_CLOSE int fd = type_excerpt_open(wanted);
    AUTO_FREE char *path = str_format("/proc/self/fd/%d", fd);
    AUTO(btf__freep) struct btf *excerpt = btf__parse_raw(path);
    assert_non_null(excerpt);
    expect_same_layout(kernel, btf__find_by_name_kind(kernel, "task_struct", BTF_KIND_STRUCT),
                       excerpt, btf__find_by_name_kind(excerpt, "task_struct", BTF_KIND_STRUCT));
    assert_true(btf__find_by_name_kind(excerpt, "mm_struct", BTF_KIND_STRUCT) < 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(excerpt_has_the_wanted_struct_whole_and_no_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
