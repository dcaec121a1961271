#include "elf/mapped_file.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/queue.h>

#include "base/alloc.h"

struct mapped_file {
    char *bytes;
    size_t size;
    atomic_bool lost_pages;
    LIST_ENTRY(mapped_file) others;
};

// The signal handler takes the lock too. That is safe, as no thread reads a file while holding it.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, mapped_file) all_files;
static void (*_Atomic sent_signal_handler)(const siginfo_t *info);

// The file's pages, and one page of zeros.
static size_t reserved_size(const struct mapped_file *file) {
    return file->size + getpagesize();
}

// Puts zeros in place of the whole file that holds the address, if there is one.
static bool replace_with_zeros(const char *address) {
    bool replaced = false;
    struct mapped_file *file;
    pthread_mutex_lock(&lock);
    LIST_FOREACH(file, &all_files, others) {
        if ((uintptr_t)address - (uintptr_t)file->bytes < reserved_size(file)) {
            file->lost_pages = true;
            replaced = mmap(file->bytes, file->size, PROT_READ,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
        }
    }
    pthread_mutex_unlock(&lock);
    return replaced;
}

static void on_bus_error(int number, siginfo_t *info, __attribute__((unused)) void *context) {
    int saved_errno = errno;
    bool sent = info->si_code <= 0;
    void (*handler)(const siginfo_t *) = sent_signal_handler;
    if (sent && handler) {
        handler(info);
    } else if (sent || !replace_with_zeros(info->si_addr)) {
        signal(number, SIG_DFL);
        raise(number);
    }
    errno = saved_errno;
}

static void catch_bus_errors(void) {
    struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(SIGBUS, &action, NULL);
    sigaddset(&action.sa_mask, SIGBUS);
    pthread_sigmask(SIG_UNBLOCK, &action.sa_mask, NULL);
}

void mapped_files_on_sent_signal(void (*handler)(const siginfo_t *info)) {
    sent_signal_handler = handler;
    catch_bus_errors();
}

// The kernel writes the breakpoints of uprobes into private, read-only mappings, so this makes a
// shared one. Some FUSE file systems refuse that, and get a writable one.
static bool map_contents(const struct mapped_file *file, int fd) {
    return mmap(file->bytes, file->size, PROT_READ, MAP_SHARED | MAP_FIXED, fd, 0) != MAP_FAILED ||
           mmap(file->bytes, file->size, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_NORESERVE | MAP_FIXED, fd, 0) != MAP_FAILED;
}

struct error *mapped_file_create(int fd, const char *path, size_t size,
                                 struct mapped_file **result) {
    catch_bus_errors();
    AUTO_FREE struct mapped_file *file = NEW(struct mapped_file);
    file->size = size;
    file->bytes = mmap(NULL, reserved_size(file), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (file->bytes == MAP_FAILED)
        return error_errno(errno, "can't read %s", path);
    if (!map_contents(file, fd)) {
        struct error *error = error_errno(errno, "can't read %s", path);
        munmap(file->bytes, reserved_size(file));
        return error;
    }
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&all_files, file, others);
    pthread_mutex_unlock(&lock);
    *result = TAKE(file);
    return NULL;
}

void mapped_file_destroy(struct mapped_file *file) {
    if (!file)
        return;
    pthread_mutex_lock(&lock);
    LIST_REMOVE(file, others);
    pthread_mutex_unlock(&lock);
    munmap(file->bytes, reserved_size(file));
    free(file);
}

struct slice mapped_file_bytes(const struct mapped_file *file) {
    return (struct slice){file->bytes, file->size};
}

bool mapped_file_lost_pages(const struct mapped_file *file) {
    return file->lost_pages;
}

void mapped_file_trim(const struct mapped_file *file) {
    madvise(file->bytes, file->size, MADV_DONTNEED);
}
