#include "probe/sampling.h"

#include "base/units.h"
#include "probe/internal.h"

enum {
    // It holds one stack of the largest size, and the mappings of many processes.
    SMALLEST_RING = 1 << 20,
    SMALLEST_SAMPLING_RING = 8 << 20,
    LARGEST_RING = 128 << 20,
    // About 100 ms of stacks of 64 kB, for each CPU and each sample a second.
    RING_BYTES_FOR_EACH_HZ = 6 << 10,
};

static uint64_t ring_size_for(const struct probes_options *options) {
    if (!options->sample_hz)
        return options->copies_stacks ? SMALLEST_SAMPLING_RING : SMALLEST_RING;
    uint64_t wanted = sysconf(_SC_NPROCESSORS_ONLN) * options->sample_hz * RING_BYTES_FOR_EACH_HZ;
    uint64_t size = SMALLEST_SAMPLING_RING;
    while (size < wanted && size < LARGEST_RING)
        size *= 2;
    return size;
}

void sampling_configure(struct probes *probes, const struct probes_options *options) {
    struct tracer_bpf *skeleton = probes->skeleton;
    bool samples = options->sample_hz;
    skeleton->rodata->sample_period = samples ? SECOND / options->sample_hz : 0;
    skeleton->rodata->capture_ring_size = ring_size_for(options);
    bpf_map__set_max_entries(skeleton->maps.capture_ring, skeleton->rodata->capture_ring_size);
    bpf_program__set_autoload(skeleton->progs.on_clock, samples && options->features.perf_events);
    bpf_program__set_autoload(skeleton->progs.on_timer, samples && options->features.ticks);
    bpf_program__set_autoattach(skeleton->progs.on_timer, false);
}

struct error *sampling_attach(struct probes *probes, const struct notices *notices) {
    struct tracer_bpf *skeleton = probes->skeleton;
    if (bpf_program__autoload(skeleton->progs.on_timer))
        skeleton->links.on_timer = bpf_program__attach(skeleton->progs.on_timer);
    bool has_ticks = skeleton->links.on_timer, has_clocks = probes->features.perf_events;
    if (skeleton->rodata->sample_period && !(has_ticks && has_clocks))
        notice(notices, NOTICE_INFO, "%s\n  `tracer doctor` says more",
               has_ticks ? "perf events are unavailable, so samples are taken on the scheduler's "
                           "ticks, and no faster"
               : has_clocks ? "the timer's tracepoint is unavailable, so short-lived processes are "
                              "not sampled"
                            : "perf events and the timer's tracepoint are unavailable, so no "
                              "samples are taken");
    const struct bpf_map *ring = skeleton->maps.capture_ring;
    return ring_init(bpf_map__fd(ring), bpf_map__max_entries(ring), &probes->capture_ring);
}

void sampling_detach(struct probes *probes) {
    ring_deinit(&probes->capture_ring);
}

struct ring *sampling_ring(struct probes *probes) {
    return &probes->capture_ring;
}

struct sampling_counts sampling_counts(const struct probes *probes) {
    const struct tracer_bpf__bss *shared = probes->skeleton->bss;
    return (struct sampling_counts){
        .lost_captures = __atomic_load_n(&shared->lost_captures, __ATOMIC_ACQUIRE),
        .lost_mappings = __atomic_load_n(&shared->lost_mappings, __ATOMIC_ACQUIRE),
        .time = __atomic_load_n(&shared->sampling_time, __ATOMIC_ACQUIRE),
    };
}
