// The JSON scanner and the record parser, against cJSON and against each other.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cjson/cJSON.h>
#include <cmocka.h>

#include "base/alloc.h"
#include "format/json_syntax.h"
#include "format/record.h"

static const char *const lines[] = {
    "{\"p\":\"in\",\"t\":\"2026-12-25T08:41:26.123456789Z\",\"id\":123456789012,\"par\":12,"
    "\"ci\":1,\"th\":\"4242.4243\",\"go\":7,\"fn\":\"open_db\",\"alt\":2,\"a\":[],"
    "\"k\":{\"path\":\"a\\\"\\u00e9é\\n\",\"n\":[-1.5e+3,true,null,{}]},\"tag\":7}",
    "{\"p\":\"out\",\"id\":17,\"fn\":\"open_db\",\"r\":-2,\"d\":0.000012345}",
    "{\"p\":\"out\",\"id\":18,\"fn\":\"f\",\"x\":\"E: \\\\\",\"fail\":true,\"d\":12.500000000}",
    "{ \"d\" : 2e-06 , \"id\" : \"e6\" , \"r\" : [ 1 , { \"a\" : false } ] , \"p\" : \"out\" }",
};

static void expect_same_as_cjson(struct slice value, const cJSON *expected) {
    static const int types[] = {
        [JSON_SCAN_NULL] = cJSON_NULL,     [JSON_SCAN_BOOL] = cJSON_True | cJSON_False,
        [JSON_SCAN_NUMBER] = cJSON_Number, [JSON_SCAN_STRING] = cJSON_String,
        [JSON_SCAN_ARRAY] = cJSON_Array,   [JSON_SCAN_OBJECT] = cJSON_Object,
    };
    assert_non_null(expected);
    assert_true(types[json_scan_type(value)] & expected->type);
    AUTO(buf_deinit) struct buf text = {0};
    json_scan_add_text(&text, value);
    if (cJSON_IsString(expected))
        assert_string_equal(buf_text(&text), expected->valuestring);
    if (cJSON_IsNumber(expected))
        assert_true(strtod(buf_text(&text), NULL) == expected->valuedouble);
    const cJSON *child = expected->child;
    for (struct json_scan_items item = json_scan_items(value); json_scan_next(&item);
         child = child->next) {
        expect_same_as_cjson(item.value, child);
        text.length = 0;
        json_scan_add_text(&text, item.key);
        assert_string_equal(buf_text(&text), child->string ?: "");
    }
    assert_null(child);
}

// `room` holds what the record points at.
static bool parse(const char *line, struct buf *room, struct record *record) {
    buf_printf(room, "%s\n%*s", line, JSON_SYNTAX_PADDING, "");
    return record_parse(&(struct record_parser){0}, room->data, record);
}

// A space after the brace keeps the parser off its shortcuts.
static void expect_shortcuts_change_nothing(const char *line, bool is_object) {
    AUTO(buf_deinit) struct buf room = {0}, spaced_room = {0};
    AUTO_FREE char *spaced = str_format("%c %s", line[0], line + 1);
    struct record a, b;
    assert_int_equal(parse(line, &room, &a), is_object);
    assert_int_equal(parse(spaced, &spaced_room, &b), is_object);
    if (!is_object)
        return;
    assert_true(a.kind == b.kind && a.time == b.time && a.duration == b.duration && a.id == b.id);
    assert_true(a.parent == b.parent && a.cpu == b.cpu && a.alt == b.alt && a.fail == b.fail);
    assert_true(a.goroutine == b.goroutine && a.has_parent == b.has_parent &&
                a.has_duration == b.has_duration);
    assert_true(json_scan_same(a.id_json, b.id_json) && json_scan_same(a.fn, b.fn) &&
                json_scan_same(a.thread, b.thread) && json_scan_same(a.args, b.args) &&
                json_scan_same(a.kwargs, b.kwargs) && json_scan_same(a.result, b.result));
}

// cJSON takes more than the standard does, so it can vouch only for what the scanner takes.
static bool check_line(const char *line) {
    struct slice value = json_scan_check(slice_of(line));
    expect_shortcuts_change_nothing(line, json_scan_type(value) == JSON_SCAN_OBJECT);
    if (!value.length)
        return false;
    cJSON *expected = cJSON_ParseWithOpts(line, NULL, true);
    expect_same_as_cjson(value, expected);
    cJSON_Delete(expected);
    return true;
}

static void lines_with_one_byte_changed_read_as_cjson_reads_them(void **state) {
    (void)state;
    size_t accepted = 0;
    for (size_t i = 0; i < ARRAY_SIZE(lines); i++) {
        assert_true(check_line(lines[i]));
        for (size_t at = 0; lines[i][at]; at++) {
            for (const char *byte = "\"\\{}[],:.-+eE019Z tn\x7f\xc3"; *byte; byte++) {
                for (int dropped = 0; dropped < 2; dropped++) {
                    AUTO_FREE char *changed =
                        str_format("%.*s%c%s", (int)at, lines[i], *byte, lines[i] + at + dropped);
                    accepted += check_line(changed);
                }
            }
            AUTO_FREE char *torn = str_copy_n(lines[i], at + 1);
            assert_int_equal(check_line(torn), !lines[i][at + 1]);
        }
    }
    assert_true(accepted > 3000);
    assert_true(check_line("[\"\\ud83d\\ude00\\u20ac\\b\"]"));
}

static void the_standard_decides_what_is_json(void **state) {
    (void)state;
    const char *const good[] = {"0",    "-0",        "1E+2",       "\"\\/\x7f\"",
                                "[\n]", "{\"\":{}}", "\"\\ud800\""};
    const char *const bad[] = {"",
                               "01",
                               "1.",
                               ".5",
                               "+1",
                               "1e",
                               "-",
                               "[1,]",
                               "{\"a\"}",
                               "{\"a\":1,}",
                               "nul",
                               "\"\\x41\"",
                               "\"\n\"",
                               "\"\\u12\"",
                               "\"\xc0\x80\"",
                               "[1 2]",
                               "\"\xed\xa0\x80\"",
                               "NaN",
                               "1 1",
                               "[}"};
    for (size_t i = 0; i < ARRAY_SIZE(good); i++)
        assert_int_equal(json_scan_check(slice_of(good[i])).length, strlen(good[i]));
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        assert_int_equal(json_scan_check(slice_of(bad[i])).length, 0);
}

static void numbers_are_exact(void **state) {
    (void)state;
    uint64_t number;
    int64_t signed_number;
    assert_true(json_scan_u64(slice_of("18446744073709551615"), &number) && number == UINT64_MAX);
    assert_false(json_scan_u64(slice_of("18446744073709551616"), &number));
    assert_true(json_scan_u64(slice_of("1.20e2"), &number) && number == 120);
    assert_true(json_scan_u64(slice_of("0e999999999999"), &number) && number == 0);
    assert_false(json_scan_u64(slice_of("1.5"), &number) || json_scan_u64(slice_of("-1"), &number));
    assert_true(json_scan_i64(slice_of("-9223372036854775808"), &signed_number) &&
                signed_number == INT64_MIN);
    assert_false(json_scan_i64(slice_of("9223372036854775808"), &signed_number));
    assert_true(json_scan_seconds(slice_of("1.2345e-05"), &number) && number == 12345);
    assert_true(json_scan_seconds(slice_of("0.0000000015"), &number) && number == 2);
    assert_true(json_scan_seconds(slice_of("1e-30"), &number) && number == 0);
    assert_true(json_scan_seconds(slice_of("18000000000.000000001"), &number) &&
                number == 18000000000000000001ULL);
    assert_false(json_scan_seconds(slice_of("1e30"), &number));
}

static void times_in_each_notation(void **state) {
    (void)state;
    const char *const same[] = {"2026-12-25T08:00:00.5Z", "2026-12-25 08:00:00.500",
                                "2026-12-25T09:30:00.5+01:30", "2026-12-25T03:00:00.5000000001-05"};
    const char *const bad[] = {"2026-13-01", "2026-12-25T24:00",      "2026-12-25T08",
                               "08:00:00",   "2026-12-25T08:00:00Zx", "1969-12-31",
                               "2026-02-30"};
    uint64_t time;
    for (size_t i = 0; i < ARRAY_SIZE(same); i++)
        assert_true(json_scan_time_text(slice_of(same[i]), &time) &&
                    time == 1798185600500000000ULL);
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        assert_false(json_scan_time_text(slice_of(bad[i]), &time));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_with_one_byte_changed_read_as_cjson_reads_them),
        cmocka_unit_test(the_standard_decides_what_is_json),
        cmocka_unit_test(numbers_are_exact),
        cmocka_unit_test(times_in_each_notation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
