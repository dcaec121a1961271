// Alignment, against the textbook's table of common subsequences.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "report/diff/align.h"

static size_t longest_common(struct sequence a, struct sequence b) {
    AUTO_FREE size_t *row = mem_zeroed(b.count + 1, sizeof *row);
    for (size_t i = 0; i < a.count; i++) {
        for (size_t j = 0, diagonal = 0; j < b.count; j++) {
            size_t above = row[j + 1], skipping = above > row[j] ? above : row[j];
            row[j + 1] = a.keys[i] == b.keys[j] ? diagonal + 1 : skipping;
            diagonal = above;
        }
    }
    return row[b.count];
}

// Aligns two random sequences, checks the matches, and returns their share of the most possible.
static double align_random(size_t n, size_t m, unsigned alphabet, unsigned *seed) {
    AUTO_FREE uint64_t *keys = mem_zeroed(n + m + 1, sizeof *keys);
    for (size_t i = 0; i < n + m; i++)
        keys[i] = rand_r(seed) % alphabet;
    struct sequence a = {keys, n}, b = {keys + n, m};
    struct matches matches = {0};
    align(a, b, &matches);
    VEC_FOREACH (match, &matches.all) {
        assert_true(match->a < n && match->b < m && a.keys[match->a] == b.keys[match->b]);
        assert_true(match == matches.all.items ||
                    (match->a > match[-1].a && match->b > match[-1].b));
    }
    size_t found = matches.all.count, most = longest_common(a, b);
    vec_deinit(&matches.all);
    return found == most ? 1 : (double)found / (double)most;
}

static void short_sequences_get_a_longest_match(void **state) {
    (void)state;
    unsigned seed = 1;
    for (unsigned round = 0; round < 5000; round++) {
        size_t longest = round % 500 ? 14 : 2000, n = rand_r(&seed) % longest;
        assert_true(align_random(n, rand_r(&seed) % longest, 1 + round % 23, &seed) == 1);
    }
}

static void long_unlike_sequences_get_nearly_that(void **state) {
    (void)state;
    unsigned seed = 2;
    assert_true(align_random(9000, 8000, 20, &seed) > 0.9);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(short_sequences_get_a_longest_match),
        cmocka_unit_test(long_unlike_sequences_get_nearly_that),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
