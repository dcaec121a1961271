// Which calls of the C library set errno, how their results say so, and where errno is.
#include "values/outputs/outputs.h"

#include "elf/elf_file.h"
#include "select/name_parts.h"
#include "select/own_code.h"

// The names are those of cdecl/libc_calls.txt. A call is left out if its result can't tell a
// failure from something else, as that of getpriority, sysconf, fgets or readdir can't, or if it
// returns the error's number, as the thread functions do. So is malloc, which is too hot to be made
// dearer.
static const char FAIL_WITH_MINUS_ONE[] =
    "open openat __open_2 __open64_2 __openat_2 __openat64_2 creat close close_range read "
    "__read_chk write pread __pread_chk __pread64_chk pwrite readv writev preadv pwritev lseek dup "
    "dup2 dup3 pipe pipe2 fcntl ioctl flock lockf fsync fdatasync syncfs sync_file_range truncate "
    "ftruncate fallocate sendfile splice copy_file_range stat lstat fstat fstatat statx __xstat "
    "__lxstat __fxstat __fxstatat statfs fstatfs statvfs fstatvfs access euidaccess faccessat "
    "chmod "
    "fchmod fchmodat chown lchown fchown fchownat utime utimes utimensat futimens link linkat "
    "symlink symlinkat readlink __readlink_chk readlinkat __readlinkat_chk unlink unlinkat remove "
    "rename renameat renameat2 mkfifo mknod mkstemp mkstemps mkostemp getxattr lgetxattr fgetxattr "
    "setxattr listxattr tcgetattr tcsetattr tcgetpgrp tcsetpgrp memfd_create shm_open shm_unlink "
    "mount umount2 mkdir mkdirat rmdir chdir fchdir chroot closedir scandir pclose fclose fflush "
    "fseek fseeko ftell ftello fileno socket socketpair bind connect listen accept accept4 "
    "shutdown "
    "getsockname getpeername getsockopt setsockopt send sendto sendmsg sendmmsg recv __recv_chk "
    "recvfrom __recvfrom_chk recvmsg recvmmsg gethostname inet_pton getifaddrs poll __poll_chk "
    "ppoll select pselect epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait eventfd "
    "signalfd timerfd_create timerfd_settime inotify_init1 inotify_add_watch inotify_rm_watch fork "
    "vfork daemon execve execv execvp execvpe fexecve execl execlp execle system wait waitpid "
    "wait3 "
    "wait4 waitid getpgid setpgid setsid getsid setpriority getrlimit setrlimit prlimit getrusage "
    "prctl syscall sysinfo uname unshare setns sched_getaffinity sched_setaffinity setuid seteuid "
    "setgid setegid setresuid setresgid getgroups setgroups initgroups kill killpg signal "
    "sigaction "
    "sigprocmask sigsuspend sigtimedwait sigaltstack pause usleep nanosleep setitimer clock_getres "
    "setenv unsetenv iconv_open iconv sem_init sem_wait sem_trywait sem_timedwait sem_post mmap "
    "munmap mremap mprotect madvise msync mlock munlock brk sbrk getrandom getentropy";

static const char FAIL_WITH_NULL[] =
    "mkdtemp realpath __realpath_chk canonicalize_file_name ttyname getcwd __getcwd_chk opendir "
    "fdopendir fopen fdopen freopen fmemopen open_memstream tmpfile popen inet_ntop";

const struct prototype *libc_prototype_of(const struct output_draft *draft) {
    const struct value_subject *subject = draft->subject;
    const struct prototype *given = subject->prototype;
    // In a static program, a function with debug information is more likely the program's own.
    if (!given || !(object_is_runtime(subject->object) ||
                    (given->declared && object_holds_libc(subject->object))))
        return NULL;
    struct strings symbols = subject->function->symbols;
    const struct prototype *known =
        declarations_find(draft->declarations, DECLARED_BY_LIBC, subject->name);
    for (size_t i = 0; !known && i < symbols.count; i++)
        known = declarations_find(draft->declarations, DECLARED_BY_LIBC, symbols.items[i]);
    return known;
}

static bool find_errno(struct object *object, struct errno_place *place) {
    const struct function *finder = object_find_function(object, "__errno_location");
    if (finder)
        return arch_errno_place(object_bytes(object, finder->address), finder->address, place);
    // A static program has that function only if it looks at errno itself.
    const GElf_Phdr *tls = elf_file_segment(object_file(object), PT_TLS);
    uint64_t offset;
    if (!tls || !object_is_program(object) || !object_find_only_symbol(object, "errno", &offset))
        return false;
    *place = (struct errno_place){.offset = arch_thread_block_offset(tls) + (int64_t)offset};
    return true;
}

// 1 if the result says that the call failed, else 0; NULL if it can't tell.
static const struct term *failure_of(const struct output_draft *draft) {
    struct arena *arena = draft->shaper->arena;
    const char *name = draft->libc->name;
    bool null = is_listed(FAIL_WITH_NULL, name, strlen(name));
    if (draft->result_count != 1 || !(null || is_listed(FAIL_WITH_MINUS_ONE, name, strlen(name))))
        return NULL;
    unsigned size = draft->libc->results->type->size;
    const struct term *result = location_word(arena, &draft->results->location, size);
    if (!result)
        return NULL;
    result = term_plus(arena, term_bits(arena, result, 0, 8 * size, true), null ? 0 : 1);
    return term_binary(arena, TERM_BELOW, result, term_constant(arena, 1));
}

const struct value *libc_errno(const struct output_draft *draft) {
    static const struct type int_type = {TYPE_INTEGER, .name = "int", .size = 4, .is_signed = true};
    struct arena *arena = draft->shaper->arena;
    const struct term *failed = failure_of(draft);
    struct errno_place place;
    if (!failed || !find_errno(draft->subject->object, &place))
        return NULL;
    const struct term *address =
        term_make(arena, (struct term){TERM_THREAD, .addend = place.offset});
    if (place.slot) {
        const struct term *slot =
            term_make(arena, (struct term){TERM_STATIC, .addend = place.slot});
        address = term_make(arena, (struct term){TERM_ADD, .a = address, .size = 1,
                                                 .b = term_load(arena, term_kept(arena, slot), 8)});
    }
    struct value value = {.shape = shape_of(draft->shaper, &int_type),
                          .location = location_in_memory(arena, address),
                          .integer_register = CPU_NO_REGISTER,
                          .condition = failed};
    return arena_copy(arena, &value, sizeof value);
}
