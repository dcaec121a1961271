#include "elf/section_cache.h"

#include <pthread.h>

struct section_key {
    uint64_t device, inode, offset, size;
    struct timespec changed;
};

struct cached_section {
    struct section_key key;
    char *copy;
    unsigned users;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static VEC(struct cached_section) cache;

static bool key_of(const struct elf_file *file, const struct section *section,
                   struct section_key *key) {
    struct stat status;
    if (fstat(file->fd, &status) != 0 || elf_file_changed(file))
        return false;
    *key = (struct section_key){status.st_dev, status.st_ino, section->header.sh_offset,
                                section->header.sh_size, status.st_ctim};
    return true;
}

char *section_cache_find(const struct elf_file *file, const struct section *section) {
    struct section_key key;
    if (!key_of(file, section, &key))
        return NULL;
    char *copy = NULL;
    pthread_mutex_lock(&lock);
    VEC_FOREACH (cached, &cache) {
        if (!copy && memcmp(&cached->key, &key, sizeof key) == 0) {
            cached->users++;
            copy = cached->copy;
        }
    }
    pthread_mutex_unlock(&lock);
    return copy;
}

void section_cache_offer(const struct elf_file *file, const struct section *section, char *copy) {
    struct section_key key;
    if (!key_of(file, section, &key))
        return;
    pthread_mutex_lock(&lock);
    VEC_PUSH(&cache, (struct cached_section){key, copy, 1});
    pthread_mutex_unlock(&lock);
}

void section_cache_release(char *copy) {
    if (!copy)
        return;
    bool is_last = true;
    pthread_mutex_lock(&lock);
    VEC_FOREACH (cached, &cache) {
        if (cached->copy != copy)
            continue;
        is_last = --cached->users == 0;
        if (is_last)
            VEC_SWAP_REMOVE(&cache, cached - cache.items);
        break;
    }
    pthread_mutex_unlock(&lock);
    if (is_last)
        free(copy);
}
