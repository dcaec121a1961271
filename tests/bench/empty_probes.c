// empty_probes FUNCTION PROGRAM [ARGUMENT...]
// Runs a program with an empty uprobe and uretprobe on one function: the least that any tracer of
// this kind can cost.
#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "elf/object.h"
#include "probe/multi_link.h"

// The links are inherited by the program, and last as long as it does.
static struct error *probe_and_run(const char *name, char **command) {
    AUTO(object_destroyp) struct object *object = NULL;
    TRY(object_open(open(command[0], O_RDONLY), command[0], &(struct debug_search){0}, &object));
    const struct function *function = object_find_function(object, name);
    uint64_t offset;
    if (!function || !object_code_offset(object, function->address, &offset))
        return error_create("%s has no function %s", command[0], name);

    const struct bpf_insn nothing[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                       {.code = BPF_JMP | BPF_EXIT}};
    LIBBPF_OPTS(bpf_prog_load_opts, options,
                .expected_attach_type = (enum bpf_attach_type)MULTI_LINK_ATTACH_TYPE);
    int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", nothing, 2, &options);
    for (int returns = 0; returns <= 1; returns++) {
        struct multi_link link = {command[0], &offset, NULL, NULL, 1, returns, .pid = getpid()};
        int fd = program < 0 ? program : multi_link_create(program, &link);
        if (fd < 0)
            return error_errno(-fd, "can't set an empty probe");
        fcntl(fd, F_SETFD, 0);
    }
    execv(command[0], command);
    return error_errno(errno, "can't run %s", command[0]);
}

int main(int argc, char **argv) {
    AUTO(error_destroyp) struct error *error = NULL;
    error = argc < 3 ? error_create("usage: empty_probes FUNCTION PROGRAM [ARGUMENT...]")
                     : probe_and_run(argv[1], argv + 2);
    fprintf(stderr, "%s\n", error_message(error));
    return 1;
}
