// Hosts that the end-to-end tests can't make: a kernel's lockdown and Yama can't be undone.
#include <linux/capability.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "base/text.h"
#include "doctor/diagnosis.h"

// Root on a good kernel, before the trial.
static struct host good_host(void) {
    return (struct host){
        .system.release = "6.12.0",
        .own_proc = true,
        .sys = true,
        .uprobes = true,
        .btf = true,
        .multi_link_types = true,
        .root = true,
        .capabilities = UINT64_MAX,
        .bounding_set = UINT64_MAX,
    };
}

static int health_of(const struct host *host, const char *topic) {
    AUTO(diagnosis_deinit) struct diagnosis diagnosis;
    diagnosis_init(host, &diagnosis);
    VEC_FOREACH (finding, &diagnosis.findings)
        if (text_equal(finding->topic, topic))
            return finding->health;
    return -1;
}

static void an_old_kernel_is_broken_unless_the_trial_works(void **state) {
    (void)state;
    struct host host = good_host();
    assert_int_equal(health_of(&host, "kernel"), HEALTH_OK);
    snprintf(host.system.release, sizeof host.system.release, "5.14.0-503.el9");
    assert_int_equal(health_of(&host, "kernel"), HEALTH_BROKEN);
    host.probed = true;
    assert_int_equal(health_of(&host, "kernel"), HEALTH_OK);
}

static void lockdown_stops_even_root(void **state) {
    (void)state;
    struct host host = good_host();
    host.confidential = true;
    assert_int_equal(health_of(&host, "lockdown"), HEALTH_BROKEN);
}

static void only_the_last_ptrace_scope_binds_root(void **state) {
    (void)state;
    for (int scope = 0; scope <= 3; scope++) {
        struct host host = good_host();
        host.ptrace_scope = scope;
        assert_int_equal(health_of(&host, "ptrace scope"), scope < 3 ? HEALTH_OK : HEALTH_LIMITED);
        host.capabilities &= ~(1ULL << CAP_SYS_PTRACE);
        assert_int_equal(health_of(&host, "ptrace scope"), scope ? HEALTH_LIMITED : HEALTH_OK);
    }
}

static void perf_events_matter_only_without_multi_links(void **state) {
    (void)state;
    struct host host = good_host();
    host.seccomp = host.perf_blocked = true;
    assert_int_equal(health_of(&host, "seccomp"), HEALTH_OK);
    host.multi_link_types = false;
    assert_int_equal(health_of(&host, "seccomp"), HEALTH_BROKEN);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_old_kernel_is_broken_unless_the_trial_works),
        cmocka_unit_test(lockdown_stops_even_root),
        cmocka_unit_test(only_the_last_ptrace_scope_binds_root),
        cmocka_unit_test(perf_events_matter_only_without_multi_links),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
