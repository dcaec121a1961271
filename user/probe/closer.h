// Closes links on other threads. The kernel takes up to 100 ms for each, nearly all of it waiting.
#pragma once

struct bpf_link;
struct closer;

// A multi-uprobe link's descriptor, or else a perf event's link.
struct attachment {
    int fd;
    struct bpf_link *perf;
};

struct closer *closer_create(void);
// Waits for all that was added.
void closer_destroy(struct closer *closer);

// Waits only while very many are queued.
void closer_add(struct closer *closer, struct attachment attachment);
void closer_wait(struct closer *closer);
