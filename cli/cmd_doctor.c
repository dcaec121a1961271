#include "cli/arguments.h"
#include "cli/console.h"
#include "cli/help.h"
#include "doctor/diagnosis.h"

enum {
    LABEL_WIDTH = 9,
    TOPIC_WIDTH = 24,
};

static const struct {
    const char *label, *verdict;
} wording[] = {
    [HEALTH_OK] = {"ok", "Recording works here."},
    [HEALTH_UNTRIED] = {"untried", "Recording should work here."},
    [HEALTH_LIMITED] = {"limited", "Recording works here, with the limits above."},
    [HEALTH_NEEDS_SUDO] = {"missing", "Recording should work here with sudo."},
    [HEALTH_BROKEN] = {"BROKEN",
                       "Nothing can be recorded here, even with sudo. Reports still work."},
};

static void add_advice(struct buf *out, const char *label, const char *text) {
    if (!text)
        return;
    size_t start = out->length;
    buf_printf(out, "%*s  %-6s", LABEL_WIDTH, "", label);
    help_add_wrapped(out, text, out->length - start, out->length - start);
}

static struct error *run_doctor(const struct arguments *arguments, int *status) {
    (void)arguments;
    AUTO(host_deinit) struct host host;
    host_init(console_notices(true), &host);
    AUTO(diagnosis_deinit) struct diagnosis diagnosis;
    diagnosis_init(&host, &diagnosis);

    AUTO(buf_deinit) struct buf out = {0};
    VEC_FOREACH (finding, &diagnosis.findings) {
        buf_printf(&out, "%-*s%-*s%s\n", LABEL_WIDTH, wording[finding->health].label, TOPIC_WIDTH,
                   finding->topic, finding->state);
        add_advice(&out, "lost:", finding->loss);
        add_advice(&out, "fix:", finding->fix);
    }
    buf_printf(&out, "\n%s\n", wording[diagnosis.worst].verdict);
    if (diagnosis.worst == HEALTH_BROKEN)
        *status = EXIT_ERROR;
    return console_print(buf_slice(&out));
}

static const struct command doctor_command = {
    .name = "doctor",
    .order = 140,
    .operands = "",
    .summary = "check what this kernel and this user can record",
    .description =
        "Checks the kernel, the privileges and the limits of a container, and says for each thing "
        "missing what is lost and how to get it. With the privileges to record, it also loads the "
        "BPF programs and probes itself. The exit status is 2 if nothing can be recorded here even "
        "with sudo, and otherwise 0.",
    .examples = "# What could I record?\n"
                "tracer doctor\n"
                "# Try it for real\n"
                "sudo tracer doctor\n",
    .run = run_doctor,
};
REGISTER_COMMAND(doctor_command);
