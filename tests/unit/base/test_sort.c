// Sorting by a key, against qsort.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/order.h"
#include "base/sort.h"
#include "base/vec.h"

struct item {
    uint64_t place, key;
};

static int by_key_then_place(const void *left, const void *right) {
    const struct item *a = left, *b = right;
    return COMPARE(a->key, b->key) ?: COMPARE(a->place, b->place);
}

static void keys_of_any_width_are_ordered_and_ties_keep_their_places(void **state) {
    (void)state;
    unsigned seed = 1;
    for (unsigned bits = 1; bits <= 64; bits++) {
        AUTO(vec_deinit) VEC(struct item) items = {0}, expected = {0};
        for (uint64_t place = 0; place < (bits - 1ULL) * (bits - 1); place++) {
            uint64_t random = (uint64_t)rand_r(&seed) * 0x9e3779b97f4a7c15;
            VEC_PUSH(&items, (struct item){place, ~(random >> (64 - bits))});
            VEC_PUSH(&expected, VEC_LAST(&items));
        }
        VEC_SORT_BY(&items, key);
        VEC_SORT(&expected, by_key_then_place);
        assert_memory_equal(items.items, expected.items, items.count * sizeof(struct item));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_of_any_width_are_ordered_and_ties_keep_their_places),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
