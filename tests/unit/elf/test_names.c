// From linkage names to source names.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "elf/names.h"

static void expect_name(enum language language, const char *symbol, const char *expected) {
    if (language != LANGUAGE_GO)
        assert_int_equal(name_traits(symbol).language, language);
    AUTO(buf_deinit) struct buf name = {0};
    name_add_source(&name, symbol, language);
    assert_string_equal(buf_text(&name), expected);
}

static void expect_names(enum language language, const char *const (*pairs)[2], size_t count) {
    for (size_t i = 0; i < count; i++)
        expect_name(language, pairs[i][0], pairs[i][1]);
}

static void c_clones_lose_their_suffixes(void **state) {
    (void)state;
    static const char *const pairs[][2] = {
        {"parse.isra.0", "parse"},
        {"parse.constprop.3.isra.0", "parse"},
        {"parse.part.0.lto_priv.1", "parse"},
        {"parse.llvm.1234567890123", "parse"},
        {"parse.llvm.80F4C0FE", "parse"},
        {"parse.__uniq.271828", "parse"},
        {"nested.0", "nested"},
        {"main._omp_fn.2", "main._omp_fn.2"},
        {"main._omp_fn.2.lto_priv.0", "main._omp_fn.2"},
        {"parse.cold.1", "parse.cold.1"},
        {".omp_outlined.", ".omp_outlined"},
        {"_Reset", "_Reset"},
    };
    expect_names(LANGUAGE_C, pairs, ARRAY_SIZE(pairs));
}

static void traits_come_from_suffixes(void **state) {
    (void)state;
    assert_true(name_traits("f.isra.0").clone && !name_traits("f.isra.0").partial);
    assert_true(name_traits("_Z1fi.part.0").partial);
    assert_false(name_traits("f.lto_priv.0").clone);
    assert_false(name_traits("_ZN4part1a..part..b17h0123456789abcdefE").partial);
    assert_true(name_traits("_ZThn8_N1B1fEv").thunk);
    assert_false(name_traits("_ZTW1x").thunk);

    bool doubtful;
    assert_int_equal(name_split_parent("f.part.0.cold", &doubtful), strlen("f.part.0"));
    assert_false(doubtful);
    assert_int_equal(name_split_parent("f.cold.12", &doubtful), 1);
    assert_true(doubtful);
    assert_int_equal(name_split_parent("f.colder", &doubtful), 0);
    assert_int_equal(name_split_parent(".cold", &doubtful), 0);
}

static void cxx_names_are_as_written(void **state) {
    (void)state;
    static const char *const pairs[][2] = {
        {"_ZN3geo4areaEii", "geo::area"},
        {"_ZNK3geo3Box6volumeEi.isra.0", "geo::Box::volume"},
        {"_ZN3geo6largerIiEET_S1_S1_", "geo::larger<int>"},
        {"_Z5applyIPFbiEEvT_", "apply<bool (*)(int)>"},
        {"_ZN3BoxC2Ei", "Box::Box"},
        {"_ZN3BoxD0Ev", "Box::~Box"},
        {"_ZNK3BoxclEi", "Box::operator()"},
        {"_ZN3BoxixEi", "Box::operator[]"},
        {"_ZN3BoxptEv", "Box::operator->"},
        {"_ZNK3BoxcvbEv", "Box::operator bool"},
        {"_ZNK3BoxcvPFviEEv", "Box::operator void (*)(int)"},
        {"_ZltIiEbRK3BoxT_", "operator< <int>"},
        {"_Znwm", "operator new"},
        {"_ZN2ns12_GLOBAL__N_16hiddenEv", "ns::hidden"},
        {"_ZL5localv", "local"},
        {"_Z4nameB5cxx11i", "name"},
        {"_ZZ3runiENKUliE_clEi", "run::{lambda(int)#1}::operator()"},
        {"_ZZNK3BoxltERKS_ENKUlvE_clEv", "Box::operator<::{lambda()#1}::operator()"},
        {"_ZZNK3BoxclEiEN5Inner1fEv", "Box::operator()::Inner::f"},
        {"_ZZ3runIiEvT_ENKUlvE_clEv", "run<int>::{lambda()#1}::operator()"},
        {"_ZZ4mainENK3$_0clEi", "main::$_0::operator()"},
        {"_ZThn8_NK1B1fEi", "non-virtual thunk to B::f"},
        {"_Z4taskv.resume", "task.resume"},
        {"_Z99short.isra.0", "_Z99short"},
    };
    expect_names(LANGUAGE_CXX, pairs, ARRAY_SIZE(pairs));
}

static void parameters_are_given_on_request(void **state) {
    (void)state;
    AUTO(buf_deinit) struct buf name = {0};
    assert_false(name_add_with_parameters(&name, "area"));
    assert_true(name_add_with_parameters(&name, "_Z4areaIiET_3BoxPFbiE.isra.0"));
    assert_string_equal(buf_text(&name), "area<int>(Box, bool (*)(int))");
}

static void a_long_parameter_list_does_not_hide_the_name(void **state) {
    (void)state;
    AUTO(buf_deinit) struct buf symbol = {0};
    buf_add_text(&symbol, "_ZN2ns4wideE");
    for (int i = 0; i < 1000; i++)
        buf_add_text(&symbol, "3Box");
    expect_name(LANGUAGE_CXX, buf_text(&symbol), "ns::wide");
}

// Each template argument is a pair of the one before, so the name doubles 30 times.
static void an_exploding_name_stays_mangled(void **state) {
    (void)state;
    AUTO(buf_deinit) struct buf symbol = {0};
    buf_add_text(&symbol, "_Z1fI1PIiiE");
    for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTU"; *digit; digit++)
        buf_printf(&symbol, "S0_IS%c_S%c_E", *digit, *digit);
    buf_add_text(&symbol, "Evv");
    expect_name(LANGUAGE_CXX, buf_text(&symbol), buf_text(&symbol));
}

static void both_rust_manglings_give_paths(void **state) {
    (void)state;
    static const char *const pairs[][2] = {
        {"_ZN4shop4Cart5total17h9f3c01ab5d7e2468E", "shop::Cart::total"},
        {"_ZN4shop4Cart5total17h9f3c01ab5d7e2468E.llvm.42", "shop::Cart::total"},
        {"_ZN47_$LT$shop..Cart$u20$as$u20$core..fmt..Debug$GT$3fmt17h9f3c01ab5d7e2468E",
         "<shop::Cart as core::fmt::Debug>::fmt"},
        {"_RNvCs1234_4shop8checkout", "shop::checkout"},
        {"_RNvCs1234_4shop8checkout.llvm.42", "shop::checkout"},
        {"_RNvMCs1234_4shopNtB2_4Cart5total", "shop::Cart::total"},
        {"_RINvCs1234_4shop6largerlEB2_", "shop::larger<i32>"},
    };
    expect_names(LANGUAGE_RUST, pairs, ARRAY_SIZE(pairs));
}

static void go_names_are_as_in_tracebacks(void **state) {
    (void)state;
    static const char *const pairs[][2] = {
        {"main.(*List[go.shape.[]int_0]).Add", "main.(*List[...]).Add"},
        {"gopkg.in/yaml%2ev3.Marshal", "gopkg.in/yaml.v3.Marshal"},
        {"main.part.func1.2", "main.part.func1.2"},
        {"type:.eq.[2]string", "type:.eq.[2]string"},
    };
    expect_names(LANGUAGE_GO, pairs, ARRAY_SIZE(pairs));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(c_clones_lose_their_suffixes),
        cmocka_unit_test(traits_come_from_suffixes),
        cmocka_unit_test(cxx_names_are_as_written),
        cmocka_unit_test(parameters_are_given_on_request),
        cmocka_unit_test(a_long_parameter_list_does_not_hide_the_name),
        cmocka_unit_test(an_exploding_name_stays_mangled),
        cmocka_unit_test(both_rust_manglings_give_paths),
        cmocka_unit_test(go_names_are_as_in_tracebacks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
