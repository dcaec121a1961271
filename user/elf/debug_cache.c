#include "elf/debug_cache.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/sendfile.h>

#include "base/files.h"
#include "base/text.h"

char *debug_cache_key(struct slice build_id) {
    struct buf key = {0};
    for (size_t i = 0; i < build_id.length; i++)
        buf_printf(&key, "%02x", (unsigned char)build_id.data[i]);
    return buf_take(&key);
}

// Symbolic links are followed only within the data root, which the user named. With no data root,
// they are followed in all of the path but its last component.
static struct error *open_cache(const struct debug_search *search, bool make,
                                struct directory *cache) {
    const char *path = search->cache_dir, *below = basename(path);
    if (search->data_root && text_starts_with(path, search->data_root))
        below = path + strlen(search->data_root);
    AUTO_FREE char *root = below > path ? str_copy_n(path, below - path) : str_copy(".");
    below += strspn(below, "/");
    return make ? directory_make(root, below, NULL, cache) : directory_open(root, below, cache);
}

int debug_cache_open(const struct debug_search *search, const char *name) {
    if (!search->cache_dir)
        return -1;
    AS_USER(search->owner);
    AUTO(directory_deinit) struct directory cache = {0};
    int fd = -1;
    AUTO(error_destroyp) struct error *error = open_cache(search, false, &cache);
    if (!error)
        error = file_open(&cache, name, O_RDONLY, &fd);
    return error ? -1 : fd;
}

static struct error *copy_file(int from, int to, const char *name) {
    for (off_t offset = 0;;) {
        ssize_t count = TEMP_FAILURE_RETRY(sendfile(to, from, &offset, 1 << 30));
        if (count <= 0)
            return count ? error_errno(errno, "can't write %s", name) : NULL;
    }
}

static struct error *write_entry(const struct debug_search *search, const char *name, int source) {
    AS_USER(search->owner);
    AUTO(directory_deinit) struct directory cache = {0};
    TRY(open_cache(search, true, &cache));
    AUTO(draft_deinit) struct draft draft = {0};
    TRY(draft_init(&cache, name, &draft));
    TRY(copy_file(source, draft.fd, name));
    return draft_publish(&draft);
}

void debug_cache_store(const struct debug_search *search, const char *name, int fd) {
    if (!search->cache_dir)
        return;
    AUTO(error_destroyp) struct error *error = write_entry(search, name, fd);
    if (error)
        notice(search->notices, NOTICE_DETAIL, "not cached in %s: %s", search->cache_dir,
               error_message(error));
}
