// The writers that take eight bytes at a time, against the C library's way of one.
#include <ctype.h>
#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>

#include <cmocka.h>

#include "base/json.h"

static void check_number(uint64_t number) {
    AUTO(buf_deinit) struct buf text = {0};
    char expected[48];
    snprintf(expected, sizeof expected, "%" PRIu64 " %020" PRIu64, number, number);
    buf_add_u64(&text, number);
    buf_add_char(&text, ' ');
    buf_add_padded(&text, number, 20);
    assert_string_equal(buf_text(&text), expected);
}

static void numbers_are_written_as_printf_does(void **state) {
    (void)state;
    // Every value in each half of a word of digits.
    for (uint64_t four = 0; four < 10000; four++)
        for (uint64_t place = 1; place <= 1000000000000; place *= 10000)
            check_number(four * place + (9999 - four) % place);
    for (uint64_t power = 1, i = 0; i < 20; i++, power *= 10) {
        check_number(power - 1);
        check_number(power);
    }
    check_number(UINT64_MAX);
}

static void padding_keeps_the_last_digits(void **state) {
    (void)state;
    static const char all[] = "12345678901234567890";
    for (unsigned digits = 0; digits <= strlen(all); digits++) {
        AUTO(buf_deinit) struct buf text = {0};
        buf_add_padded(&text, 12345678901234567890U, digits);
        assert_string_equal(buf_text(&text), all + strlen(all) - digits);
    }
}

static void plain_text_ends_at_any_other_byte_in_any_place(void **state) {
    (void)state;
    char text[19];
    for (int byte = 0; byte <= UINT8_MAX; byte++) {
        bool plain = isprint(byte) && byte != '"' && byte != '\\';
        for (size_t place = 0; place < sizeof text; place++) {
            memset(text, place % 2 ? ' ' : '~', sizeof text);
            text[place] = (char)byte;
            assert_int_equal(json_plain_length((struct slice){text, sizeof text}),
                             plain ? sizeof text : place);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_written_as_printf_does),
        cmocka_unit_test(padding_keeps_the_last_digits),
        cmocka_unit_test(plain_text_ends_at_any_other_byte_in_any_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
