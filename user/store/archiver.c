#include "store/archiver.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <zstd.h>

#include "base/io.h"

enum {
    // Records shrink little more at higher levels, and the traced program needs the CPU.
    COMPRESSION_LEVEL = 1,
};

struct archiver {
    const struct run *run;
    uint64_t keep;
    bool compress;
    pthread_t thread;
    uint64_t deleted; // parts up to this one are gone; the thread's own

    pthread_mutex_t lock; // over all that follows
    pthread_cond_t changed;
    uint64_t closed, done;
    bool stopping, failed;
    struct error *error;
};

DEFINE_GUARD(ZSTD_CCtx *, ZSTD_freeCCtx)

static struct error *compress_block(ZSTD_CCtx *zstd, struct slice block, struct buf *scratch,
                                    const struct draft *to) {
    ZSTD_inBuffer in = {block.data, block.length, 0};
    ZSTD_EndDirective mode = block.length ? ZSTD_e_continue : ZSTD_e_end;
    size_t unflushed;
    do {
        ZSTD_outBuffer out = {buf_reserve(scratch, ZSTD_CStreamOutSize()), ZSTD_CStreamOutSize(),
                              0};
        unflushed = ZSTD_compressStream2(zstd, &out, &in, mode);
        if (ZSTD_isError(unflushed))
            return error_create("can't write %s: %s", to->path, ZSTD_getErrorName(unflushed));
        TRY(io_write(to->fd, to->path, (struct slice){out.dst, out.pos}));
    } while (mode == ZSTD_e_end ? unflushed : in.pos < in.size);
    return NULL;
}

static struct error *compress_file(int from, const struct draft *to) {
    AUTO(ZSTD_freeCCtxp) ZSTD_CCtx *zstd = ZSTD_createCCtx();
    if (!zstd)
        return error_errno(ENOMEM, "can't write %s", to->path);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, 1);
    AUTO_FREE char *block = mem_alloc(ZSTD_CStreamInSize());
    AUTO(buf_deinit) struct buf scratch = {0};
    for (ssize_t count = 1; count;) {
        count = read(from, block, ZSTD_CStreamInSize());
        if (count < 0)
            return error_errno(errno, "can't read the records for %s", to->path);
        TRY(compress_block(zstd, (struct slice){block, count}, &scratch, to));
    }
    return NULL;
}

static struct error *remove_part(const struct archiver *archiver, uint64_t part, bool compressed) {
    uint64_t bytes = 0;
    return directory_remove(run_files(archiver->run), closed_part_name(part, compressed).text,
                            &bytes);
}

// A reader finds the part under one of its two names at every moment.
static struct error *compress_part(const struct archiver *archiver, uint64_t part) {
    const struct directory *directory = run_files(archiver->run);
    AUTO_CLOSE int plain = -1;
    AUTO(draft_deinit) struct draft draft = {0};
    TRY(file_open(directory, closed_part_name(part, false).text, O_RDONLY, &plain));
    TRY(draft_init(directory, closed_part_name(part, true).text, &draft));
    TRY(compress_file(plain, &draft));
    // A network file system may report a failed write only at close. That must be known before the
    // uncompressed part is deleted.
    if (close(take_fd(&draft.fd)))
        return error_errno(errno, "can't write %s", draft.path);
    TRY(draft_publish(&draft));
    return remove_part(archiver, part, false);
}

static struct error *archive_part(struct archiver *archiver, uint64_t part, uint64_t closed) {
    while (archiver->keep && closed - archiver->deleted > archiver->keep) {
        archiver->deleted++;
        TRY(remove_part(archiver, archiver->deleted, false));
        TRY(remove_part(archiver, archiver->deleted, true));
    }
    if (!archiver->compress || part <= archiver->deleted)
        return NULL;
    // The user may have moved it away already.
    return error_unless(compress_part(archiver, part), ENOENT);
}

static void *archive_parts(void *context) {
    struct archiver *archiver = context;
    AS_USER(run_owner(archiver->run));
    pthread_mutex_lock(&archiver->lock);
    while (!archiver->stopping) {
        if (archiver->done == archiver->closed) {
            pthread_cond_wait(&archiver->changed, &archiver->lock);
            continue;
        }
        uint64_t part = archiver->done + 1, closed = archiver->closed;
        pthread_mutex_unlock(&archiver->lock);
        AUTO(error_destroyp) struct error *error = archive_part(archiver, part, closed);
        pthread_mutex_lock(&archiver->lock);
        if (error && !archiver->failed) {
            archiver->failed = true;
            archiver->error = TAKE(error);
        }
        archiver->done = part;
        pthread_cond_broadcast(&archiver->changed);
    }
    pthread_mutex_unlock(&archiver->lock);
    return NULL;
}

struct error *archiver_create(const struct run *run, uint64_t keep, bool compress,
                              struct archiver **archiver) {
    AUTO_FREE struct archiver *made = NEW(struct archiver);
    *made = (struct archiver){.run = run,
                              .keep = keep,
                              .compress = compress,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .changed = PTHREAD_COND_INITIALIZER};
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int errnum = pthread_create(&made->thread, NULL, archive_parts, made);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (errnum)
        return error_errno(errnum, "can't start a thread for closed parts");
    *archiver = TAKE(made);
    return NULL;
}

void archiver_destroy(struct archiver *archiver) {
    if (!archiver)
        return;
    pthread_mutex_lock(&archiver->lock);
    archiver->stopping = true;
    pthread_cond_broadcast(&archiver->changed);
    pthread_mutex_unlock(&archiver->lock);
    pthread_join(archiver->thread, NULL);
    error_destroy(archiver->error);
    free(archiver);
}

void archiver_add(struct archiver *archiver, uint64_t part) {
    pthread_mutex_lock(&archiver->lock);
    archiver->closed = part;
    pthread_cond_broadcast(&archiver->changed);
    pthread_mutex_unlock(&archiver->lock);
}

void archiver_wait(struct archiver *archiver) {
    pthread_mutex_lock(&archiver->lock);
    while (archiver->done < archiver->closed)
        pthread_cond_wait(&archiver->changed, &archiver->lock);
    pthread_mutex_unlock(&archiver->lock);
}

struct error *archiver_take_error(struct archiver *archiver) {
    pthread_mutex_lock(&archiver->lock);
    struct error *error = TAKE(archiver->error);
    pthread_mutex_unlock(&archiver->lock);
    return error;
}
