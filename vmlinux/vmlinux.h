// The few kernel types that the BPF programs read. libbpf fits their offsets to the running kernel
// (CO-RE), so only names and kinds matter here.
#pragma once

typedef signed char __s8;
typedef unsigned char __u8;
typedef short __s16;
typedef unsigned short __u16;
typedef int __s32;
typedef unsigned int __u32;
typedef long long __s64;
typedef unsigned long long __u64;
typedef __u16 __be16;
typedef __u32 __be32;
typedef __u32 __wsum;

enum bpf_map_type {
    BPF_MAP_TYPE_HASH = 1,
    BPF_MAP_TYPE_ARRAY = 2,
    BPF_MAP_TYPE_PERCPU_ARRAY = 6,
    BPF_MAP_TYPE_LRU_HASH = 9,
    BPF_MAP_TYPE_ARRAY_OF_MAPS = 12,
    BPF_MAP_TYPE_RINGBUF = 27,
    BPF_MAP_TYPE_TASK_STORAGE = 29,
};

enum {
    BPF_ANY = 0,
    BPF_NOEXIST = 1,
    BPF_F_NO_PREALLOC = 1,
    BPF_F_MMAPABLE = 1024,
    BPF_LOCAL_STORAGE_GET_F_CREATE = 1,
    BPF_RB_NO_WAKEUP = 1,
    BPF_RB_FORCE_WAKEUP = 2,
    BPF_RB_AVAIL_DATA = 0,
};

enum {
    SIGNAL_GROUP_EXIT = 4,
    MAX_URETPROBE_DEPTH = 64,
};

// The states, flags and priorities of a task.
enum {
    TASK_RUNNING = 0,
    TASK_INTERRUPTIBLE = 0x1,
    TASK_UNINTERRUPTIBLE = 0x2,
    TASK_WAKEKILL = 0x100,
    TASK_NOLOAD = 0x400,
    PF_EXITING = 0x4,
    PF_KTHREAD = 0x200000,
    MAX_RT_PRIO = 100,
};

// The inode of the machine's first pid namespace.
#define PROC_PID_INIT_INO 0xeffffffcU

enum {
    KERNEL_EBUSY = 16,
    VM_READ = 0x1,
    VM_WRITE = 0x2,
    VM_PFNMAP = 0x400,
    VM_IO = 0x4000,
};

// Arguments of system calls.
enum {
    PROT_EXEC = 4,
    MAP_SHARED = 1,
    MAP_FIXED = 0x10,
    MAP_ANONYMOUS = 0x20,
    MAP_DENYWRITE = 0x800,
    MREMAP_FIXED = 2,
    MADV_DONTNEED = 4,
    MADV_DONTNEED_LOCKED = 24,
    PTRACE_TRACEME = 0,
    PTRACE_ATTACH = 16,
    PTRACE_SEIZE = 0x4206,
};

// x86-64. Its layout is ABI.
struct pt_regs {
    __u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
    __u64 orig_ax, ip, cs, flags, sp, ss;
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
    unsigned int inum;
};

struct pid_namespace {
    struct ns_common ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

typedef struct {
    int counter;
} atomic_t;

struct signal_struct {
    atomic_t live;
    int group_exit_code;
    struct task_struct *group_exec_task;
    unsigned int flags;
    unsigned long long sum_sched_runtime;
};

struct sigaction {
    void (*sa_handler)(int);
};

struct k_sigaction {
    struct sigaction sa;
};

enum hprobe_state {
    HPROBE_LEASED
};

struct hprobe {
    enum hprobe_state state;
};

struct return_instance {
    struct hprobe hprobe; // from Linux 6.13 on
    unsigned long stack;
    unsigned long orig_ret_vaddr;
    struct return_instance *next;
};

struct uprobe_task {
    unsigned int depth;
    struct return_instance *return_instances;
    struct uprobe *active_uprobe;
    unsigned long vaddr;
};

struct xol_area {
    unsigned long vaddr;
};

struct uprobes_state {
    struct xol_area *xol_area;
};

union fpregs_state {
    __u8 __padding[4096];
};

struct fpstate {
    union fpregs_state regs;
};

struct fpu {
    struct fpstate *fpstate;
};

struct thread_struct {
    unsigned long fsbase;
    struct fpu fpu; // from Linux 6.16 on it follows the task_struct instead
};

struct timespec64 {
    long long tv_sec;
    long tv_nsec;
};

struct inode {
    unsigned long i_ino;
    long long i_size;
    struct timespec64 i_ctime;   // until Linux 6.5
    struct timespec64 __i_ctime; // until Linux 6.10
    long long i_ctime_sec;
    unsigned int i_ctime_nsec;
};

struct qstr {
    unsigned long long hash_len;
    const unsigned char *name;
};

struct dentry {
    struct dentry *d_parent;
    struct qstr d_name;
};

struct vfsmount {
    struct dentry *mnt_root;
};

struct mount {
    struct mount *mnt_parent;
    struct dentry *mnt_mountpoint;
    struct vfsmount mnt;
};

struct path {
    struct vfsmount *mnt;
    struct dentry *dentry;
};

struct file {
    struct path f_path;
    struct inode *f_inode;
};

struct fdtable {
    unsigned int max_fds;
    struct file **fd;
};

struct files_struct {
    struct fdtable *fdt;
};

struct fs_struct {
    struct path pwd;
};

typedef struct {
    void *vdso;
} mm_context_t;

struct mm_struct {
    unsigned long start_code, start_stack;
    mm_context_t context;
    struct uprobes_state uprobes_state;
    unsigned long arg_start, arg_end;
    struct file *exe_file;
};

struct list_head {
    struct list_head *next;
};

struct sched_entity {
    unsigned long long sum_exec_runtime;
};

struct thread_info {
    unsigned int cpu;
};

struct task_struct {
    struct thread_info thread_info;
    unsigned int __state;
    int on_cpu, prio;
    unsigned int flags;
    unsigned int in_iowait : 1;
    int pid, tgid;
    int exit_code;
    void *stack;
    char comm[16];
    unsigned int ptrace;
    struct task_struct *group_leader, *parent;
    struct list_head ptraced, ptrace_entry;
    struct sched_entity se;
    struct mm_struct *mm;
    struct fs_struct *fs;
    struct files_struct *files;
    struct pid *thread_pid;
    struct signal_struct *signal;
    unsigned long nvcsw, nivcsw;
    unsigned long sas_ss_sp, sas_ss_size;
    struct uprobe_task *utask;
    __u64 utime, stime;
    struct thread_struct thread;
};

struct vm_area_struct {
    unsigned long vm_start, vm_end, vm_pgoff;
    unsigned long vm_flags;
    struct file *vm_file;
};

struct vm_unmapped_area_info {
    unsigned long length;
};

struct bpf_iter_meta {
    struct seq_file *seq;
};

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};

#pragma clang attribute pop
