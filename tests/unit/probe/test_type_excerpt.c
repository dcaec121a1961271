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

struct comparison {
    const struct btf *kernel, *excerpt;
};

static const struct btf_type *plain_type(const struct btf *types, __u32 id) {
    const struct btf_type *type = btf__type_by_id(types, id);
    return btf_is_mod(type) || btf_is_typedef(type) ? plain_type(types, type->type) : type;
}

static void expect_same_name(struct comparison both, __u32 in_kernel, __u32 in_excerpt) {
    assert_string_equal(btf__name_by_offset(both.excerpt, in_excerpt),
                        btf__name_by_offset(both.kernel, in_kernel));
}

static void expect_same_type(struct comparison both, __u32 kernel_id, __u32 excerpt_id,
                             bool behind_pointer) {
    const struct btf_type *whole = plain_type(both.kernel, kernel_id);
    const struct btf_type *copy = plain_type(both.excerpt, excerpt_id);
    assert_int_equal(btf_kind(copy), btf_kind(whole));
    expect_same_name(both, whole->name_off, copy->name_off);
    assert_int_equal(btf__resolve_size(both.excerpt, excerpt_id),
                     btf__resolve_size(both.kernel, kernel_id));
    if (btf_is_ptr(whole) || btf_is_func_proto(whole))
        expect_same_type(both, whole->type, copy->type, true);
    if (btf_is_array(whole))
        expect_same_type(both, btf_array(whole)->type, btf_array(copy)->type, behind_pointer);
    if (btf_is_composite(whole) && behind_pointer)
        return;
    assert_int_equal(btf_vlen(copy), btf_vlen(whole));
    for (unsigned i = 0; i < btf_vlen(whole); i++) {
        if (btf_is_enum(whole)) {
            expect_same_name(both, btf_enum(whole)[i].name_off, btf_enum(copy)[i].name_off);
            assert_int_equal(btf_enum(copy)[i].val, btf_enum(whole)[i].val);
        } else if (btf_is_enum64(whole)) {
            expect_same_name(both, btf_enum64(whole)[i].name_off, btf_enum64(copy)[i].name_off);
            assert_int_equal(btf_enum64_value(&btf_enum64(copy)[i]),
                             btf_enum64_value(&btf_enum64(whole)[i]));
        } else if (btf_is_func_proto(whole)) {
            expect_same_type(both, btf_params(whole)[i].type, btf_params(copy)[i].type, true);
        } else {
            expect_same_name(both, btf_members(whole)[i].name_off, btf_members(copy)[i].name_off);
            assert_int_equal(btf_member_bit_offset(copy, i), btf_member_bit_offset(whole, i));
            assert_int_equal(btf_member_bitfield_size(copy, i), btf_member_bitfield_size(whole, i));
            expect_same_type(both, btf_members(whole)[i].type, btf_members(copy)[i].type, false);
        }
    }
}

static struct btf *read_kernel(void) {
    struct btf *kernel = btf__parse_raw(KERNEL_TYPES_PATH);
    if (!kernel) {
        fprintf(stderr, "BTF IS UNAVAILABLE: this test needs " KERNEL_TYPES_PATH "\n");
        assert_null(getenv("CI"));
        skip();
    }
    return kernel;
}

static struct btf *read_excerpt(const struct btf *wanted) {
    AUTO_CLOSE int fd = type_excerpt_open(wanted);
    AUTO_FREE char *path = str_format("/proc/self/fd/%d", fd);
    struct btf *excerpt = btf__parse_raw(path);
    assert_non_null(excerpt);
    return excerpt;
}

static void excerpt_has_the_wanted_types_of_each_kind(void **state) {
    (void)state;
    AUTO(btf__freep) struct btf *kernel = read_kernel();
    AUTO(btf__freep) struct btf *wanted = btf__new_empty();
    btf__add_struct(wanted, "task_struct", 0);
    btf__add_struct(wanted, "inode___old", 0);
    btf__add_union(wanted, "bpf_attr", 0);
    btf__add_enum(wanted, "pid_type", 4);
    btf__add_typedef(wanted, "atomic_t", 0);
    AUTO(btf__freep) struct btf *excerpt = read_excerpt(wanted);
    const char *names[] = {"task_struct", "inode", "bpf_attr", "pid_type", "atomic_t"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        int id = btf__find_by_name(excerpt, names[i]);
        assert_true(id > 0);
        int kind = btf_kind(btf__type_by_id(excerpt, id));
        expect_same_type((struct comparison){kernel, excerpt},
                         btf__find_by_name_kind(kernel, names[i], kind), id, false);
    }
    int pointed_to = btf__find_by_name_kind(excerpt, "mm_struct", BTF_KIND_STRUCT);
    assert_int_equal(btf_vlen(btf__type_by_id(excerpt, pointed_to)), 0);
    assert_true(btf__type_cnt(excerpt) < btf__type_cnt(kernel) / 20);
}

// When all are wanted, the excerpt begins with the kernel's named types, in their order.
static void every_type_of_the_kernel_can_be_copied(void **state) {
    (void)state;
    AUTO(btf__freep) struct btf *kernel = read_kernel();
    AUTO(btf__freep) struct btf *excerpt = read_excerpt(kernel);
    __u32 copies = 0;
    for (__u32 id = 1; id < btf__type_cnt(kernel); id++) {
        const struct btf_type *type = btf__type_by_id(kernel, id);
        bool is_type = btf_is_composite(type) || btf_is_any_enum(type) || btf_is_typedef(type) ||
                       btf_is_int(type) || btf_is_float(type);
        const char *name = btf__name_by_offset(kernel, type->name_off);
        const struct btf_type *next = btf__type_by_id(excerpt, copies + 1);
        // A name with "___" in it may be read as a flavor of another.
        if (strstr(name, "___") && strcmp(name, btf__name_by_offset(excerpt, next->name_off)) != 0)
            continue;
        if (is_type && *name)
            expect_same_type((struct comparison){kernel, excerpt}, id, ++copies, false);
    }
    assert_true(copies > 1000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(excerpt_has_the_wanted_types_of_each_kind),
        cmocka_unit_test(every_type_of_the_kernel_can_be_copied),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
