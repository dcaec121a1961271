// What the BPF programs are told of processes and files. From it they decide which events to send,
// and which threads to hold at a gate.
#pragma once

#include "probe/probes.h"
#include "target/procfs.h"

// Reports the process's forks, execs and exit. `flags` are PROCESS_ ones.
MUST_USE struct error *watch_follow(struct probes *probes, pid_t pid, uint32_t flags);
void watch_unfollow(struct probes *probes, pid_t pid);
// False once it has exited.
bool watch_follows(const struct probes *probes, pid_t pid);
bool watch_follows_any(const struct probes *probes);
void watch_list(const struct probes *probes, pid_list *pids);
// Changes the flags of a process that is followed.
void watch_set_flags(struct probes *probes, pid_t pid, uint32_t flags);
// This process emits nothing until it has called exec.
void watch_await_exec(struct probes *probes, pid_t pid);

// While off, gates hold nobody and memory is not watched.
void watch_set_holding(struct probes *probes, bool holding);
// Holds each thread of the process as it comes back from a system call. 0 is no process.
void watch_set_frozen(struct probes *probes, pid_t pid);

// A probed process is held when it changes these ranges.
void watch_set_memory(struct probes *probes, pid_t pid, const struct memory_watch *watch);
void watch_forget_memory(struct probes *probes, pid_t pid);
// The same for any process that has mapped a file with shared links. The kernel forgets it at exit.
void watch_set_bystander(struct probes *probes, pid_t pid, const struct memory_watch *watch);
// A probed process is held when it maps a file with this inode number.
MUST_USE struct error *watch_add_inode(struct probes *probes, uint64_t inode);
// A process without probes is no longer held for the file or directory with this stamp. With a
// program's stamp, it gets `flags` at the exec. False if there is no room for more.
bool watch_add_stamp(struct probes *probes, uint64_t stamp, uint32_t flags);
