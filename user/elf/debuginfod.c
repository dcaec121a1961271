#include "elf/debuginfod.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <pthread.h>
#include <stdio.h>

#define CACHE_VARIABLE "DEBUGINFOD_CACHE_PATH"

// libdebuginfod is loaded only when needed. It brings in curl and TLS, which would slow every
// start.
struct library {
    void *(*begin)(void);
    int (*find_debuginfo)(void *client, const unsigned char *build_id, int length, char **path);
    void (*end)(void *client);
};

static struct error *check_servers(void) {
    const char *urls = getenv("DEBUGINFOD_URLS");
    if (!urls || !*urls)
        return error_hint(error_create("DEBUGINFOD_URLS is not set"),
                          "sudo drops it: use `sudo DEBUGINFOD_URLS=... tracer ...`");
    return NULL;
}

// On failure, dlerror() says why.
static bool load_library(struct library *library) {
    void *handle = dlopen("libdebuginfod.so.1", RTLD_NOW);
    return handle && (library->begin = dlsym(handle, "debuginfod_begin")) &&
           (library->find_debuginfo = dlsym(handle, "debuginfod_find_debuginfo")) &&
           (library->end = dlsym(handle, "debuginfod_end"));
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    return remove(path);
}

// Returns a descriptor, or a negative errno. The library writes to a cache of its own and follows
// symbolic links there, which is unsafe for root. So it is given a private directory, and the only
// way to do that is an environment variable.
static int download(const struct library *library, const char *build_id) {
    char directory[] = P_tmpdir "/tracer-debuginfod-XXXXXX";
    if (!mkdtemp(directory))
        return -errno;
    // It is never unset. Another thread may be reading the environment, and removing a variable
    // would move the others under it.
    setenv(CACHE_VARIABLE, directory, 1);

    void *client = library->begin();
    int fd = -ENOMEM;
    if (client) {
        fd = library->find_debuginfo(client, (const unsigned char *)build_id, 0, NULL);
        library->end(client);
    }

    nftw(directory, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    if (fd >= 0)
        fcntl(fd, F_SETFD, FD_CLOEXEC);
    return fd;
}

// DEBUGINFOD_URLS without any user names and passwords, which don't belong in a log.
static char *name_servers(void) {
    struct buf names = {0};
    AUTO_FREE char *urls = str_copy(getenv("DEBUGINFOD_URLS") ?: "");
    for (char *rest, *url = strtok_r(urls, " ", &rest); url; url = strtok_r(NULL, " ", &rest)) {
        const char *at = strrchr(url, '@');
        buf_printf(&names, "%s%s", names.length ? ", " : "", at ? at + 1 : url);
    }
    return buf_take(&names);
}

// That no server gave the file is not an error. The library does not tell "not found" from the
// other HTTP errors.
static struct error *fetch(const char *build_id, const char *path, const struct notices *notices,
                           int *fd) {
    struct library library;
    if (!load_library(&library))
        return error_hint(error_create("%s", dlerror()), "install the package libdebuginfod1");
    notice(notices, NOTICE_INFO, "fetching the debug file of %s", path);
    int result = download(&library, build_id);
    AUTO_FREE char *servers = name_servers();
    if (result >= 0)
        *fd = result;
    else if (result == -ENOENT)
        notice(notices, NOTICE_INFO,
               "%s did not give build id %s: it is not there, or the server failed", servers,
               build_id);
    else
        return error_errno(-result, "asking %s for build id %s failed", servers, build_id);
    return NULL;
}

int debuginfod_fetch(const char *build_id, const char *path, const struct debug_search *search) {
    // After one error no more files are fetched, since each would fail the same way, perhaps
    // slowly.
    static bool given_up;
    static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
    int fd = -1;
    AUTO(error_destroyp) struct error *error = NULL;
    pthread_mutex_lock(&one_at_a_time);
    if (!given_up)
        error = check_servers() ?: fetch(build_id, path, search->notices, &fd);
    if (error) {
        given_up = true;
        notice(search->notices, NOTICE_ERROR, "can't fetch debug files: %s", error_message(error));
    }
    pthread_mutex_unlock(&one_at_a_time);
    return fd;
}
