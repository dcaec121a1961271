#include "runtimes/known_functions.h"

#include <pthread.h>

#include "base/alloc.h"
#include "base/map.h"
#include "base/text.h"

// Names are separated by spaces, and have no leading underscores.
static const struct family {
    enum conduct conduct;
    const char *names;
} FAMILIES[] = {
    {CONDUCT_HARMLESS,
     "memcpy memmove memset memcmp memcmpeq bcmp memchr memrchr rawmemchr mempcpy memmem bzero "
     "explicit_bzero strlen strnlen strcmp strncmp strcasecmp strncasecmp strcpy strncpy stpcpy "
     "stpncpy strcat strncat strchr strchrnul strrchr strstr strcasestr strspn strcspn strpbrk "
     "strsep strtok strtok_r wcslen wcscmp wcsncmp wcschr wcscpy wmemchr wmemcmp wmemcpy wmemmove "
     "wmemset atoi atol atoll atof strtol strtoll strtoul strtoull strtod strtof strtold tolower "
     "toupper ctype_b_loc ctype_tolower_loc ctype_toupper_loc errno_location tls_get_addr abs labs "
     "llabs getenv getpid getppid gettid getuid geteuid getgid getegid pthread_self "
     "pthread_getspecific time clock clock_gettime gettimeofday rand rand_r random "
     // They end the process, so nothing is left to return to.
     "abort Exit stack_chk_fail stack_chk_fail_local assert_fail "
     // What libstdc++'s containers and strings keep out of line, and that can't throw.
     "ZSt18_Rb_tree_incrementPSt18_Rb_tree_node_base "
     "ZSt18_Rb_tree_incrementPKSt18_Rb_tree_node_base "
     "ZSt18_Rb_tree_decrementPSt18_Rb_tree_node_base "
     "ZSt18_Rb_tree_decrementPKSt18_Rb_tree_node_base "
     "ZSt29_Rb_tree_insert_and_rebalancebPSt18_Rb_tree_node_baseS0_RS_ "
     "ZSt28_Rb_tree_rebalance_for_erasePSt18_Rb_tree_node_baseRS_ ZSt11_Hash_bytesPKvmm "
     "ZNSt8__detail15_List_node_base7_M_hookEPS0_ ZNSt8__detail15_List_node_base9_M_unhookEv "
     "ZNKSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE7compareEPKc "
     "ZNKSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE4findEcm "
     "ZNKSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE4findEPKcmm "
     "ZNKSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE5rfindEcm "
     "ZNSt6chrono3_V212steady_clock3nowEv ZNSt6chrono3_V212system_clock3nowEv "
     // The compiler's own helpers.
     "divti3 udivti3 modti3 umodti3 udivmodti4 popcountdi2 muldc3 divdc3 powidf2 rust_probestack"},
    {CONDUCT_ALLOCATES,
     "malloc calloc realloc reallocarray free aligned_alloc posix_memalign memalign strdup strndup "
     "malloc_usable_size snprintf sprintf vsnprintf vsprintf ZdlPv ZdlPvm ZdaPv ZdaPvm"},
    {CONDUCT_ORDINARY,
     "printf fprintf dprintf vprintf vfprintf vdprintf asprintf vasprintf puts fputs putchar putc "
     "fputc fwrite fread fgets fgetc getc getchar getline getdelim ungetc fflush fopen fopen64 "
     "fdopen fclose fseek ftell rewind feof ferror fileno setvbuf perror strerror sscanf "
     "isoc99_sscanf syslog open open64 openat close read write pread pread64 pwrite pwrite64 readv "
     "writev lseek lseek64 fsync fdatasync ftruncate ftruncate64 stat stat64 fstat fstat64 lstat "
     "lstat64 access unlink rename mkdir rmdir chdir getcwd chmod fchmod fchown readlink realpath "
     "opendir readdir readdir64 closedir dup dup2 pipe fcntl fcntl64 ioctl isatty mmap mmap64 "
     "munmap mprotect madvise socket bind listen accept accept4 connect shutdown send sendto "
     "sendmsg recv recvfrom recvmsg setsockopt getsockopt poll select epoll_wait epoll_ctl sleep "
     "usleep nanosleep pause sched_yield raise kill signal sigaction sigprocmask alarm fork wait "
     "waitpid system exit atexit cxa_atexit cxa_finalize qsort qsort_r bsearch setenv unsetenv "
     "sysconf syscall strftime localtime localtime_r gmtime gmtime_r mktime strcoll srand dlerror "
     "dladdr dlclose longjmp siglongjmp pthread_create pthread_join pthread_detach pthread_once "
     "pthread_exit pthread_setspecific pthread_mutex_init pthread_mutex_destroy pthread_mutex_lock "
     "pthread_mutex_trylock pthread_mutex_unlock pthread_cond_init pthread_cond_destroy "
     "pthread_cond_wait pthread_cond_timedwait pthread_cond_signal pthread_cond_broadcast "
     "pthread_rwlock_rdlock pthread_rwlock_wrlock pthread_rwlock_unlock sem_wait sem_post"},
    {CONDUCT_UNWINDS,
     "cxa_throw cxa_rethrow Unwind_RaiseException Unwind_Resume Unwind_Resume_or_Rethrow "
     "Unwind_ForcedUnwind gxx_personality_v0 gcc_personality_v0 rust_eh_personality rust_panic "
     "objc_exception_throw"},
    {CONDUCT_WALKS,
     "backtrace backtrace_full backtrace_simple Unwind_Backtrace unw_backtrace unw_init_local "
     "ULx86_64_init_local Ux86_64_init_local sanitizer_print_stack_trace"},
    {CONDUCT_SWITCHES,
     "swapcontext setcontext makecontext jump_fcontext ontop_fcontext make_fcontext morestack"},
    {CONDUCT_LOADS, "dlopen dlmopen"},
    {CONDUCT_READS_CALLER, "dlsym dlvsym dl_sym dl_vsym dl_iterate_phdr"},
    {CONDUCT_READS_CALLERS, "mcount fentry__"},
    {CONDUCT_RETURNS_TWICE, "setjmp sigsetjmp savectx vfork getcontext clone clone3"},
};

// Each of these also has forms that end in f and in l.
static const char MATHEMATICS[] =
    "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp2 expm1 "
    "fabs floor fma fmax fmin fmod frexp hypot ldexp lgamma llrint llround log log10 log1p log2 "
    "lrint lround modf nearbyint nextafter pow remainder rint round scalbn sin sincos sinh sqrt "
    "tan tanh tgamma trunc";

static struct text_map families_by_name;

static void add_names(const char *names, const char *suffix, const struct family *family) {
    while (*names) {
        size_t length = strcspn(names, " ");
        AUTO_FREE char *name = str_format("%.*s%s", (int)length, names, suffix);
        text_map_put(&families_by_name, name, strlen(name), (void *)family);
        names += length + (names[length] == ' ');
    }
}

static void index_families(void) {
    for (size_t i = 0; i < ARRAY_SIZE(FAMILIES); i++)
        add_names(FAMILIES[i].names, "", &FAMILIES[i]);
    add_names(MATHEMATICS, "", &FAMILIES[0]);
    add_names(MATHEMATICS, "f", &FAMILIES[0]);
    add_names(MATHEMATICS, "l", &FAMILIES[0]);
}

struct slice library_base_name(const char *symbol) {
    struct slice name = slice_of(symbol + strspn(symbol, "_"));
    if (name.data != symbol && text_ends_with(name.data, "_chk"))
        name.length -= strlen("_chk");
    return name;
}

enum conduct known_conduct(const char *symbol) {
    static pthread_once_t indexed = PTHREAD_ONCE_INIT;
    pthread_once(&indexed, index_families);

    struct slice name = library_base_name(symbol);
    const struct family *family = text_map_get(&families_by_name, name.data, name.length);
    return family ? family->conduct : CONDUCT_UNKNOWN;
}

bool known_never_returns(const char *symbol) {
    static const char *const NAMES[] = {
        "__stack_chk_fail", "__assert_fail", "abort",         "exit",
        "__cxa_throw",      "__cxa_rethrow", "_Unwind_Resume"};
    for (size_t i = 0; i < ARRAY_SIZE(NAMES); i++)
        if (text_equal(symbol, NAMES[i]))
            return true;
    return text_starts_with(symbol, "_ZSt") && strstr(symbol, "__throw_");
}
