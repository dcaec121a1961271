#include "base/mailbox.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

struct error *mailbox_init(struct mailbox *mailbox) {
    int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (fd < 0)
        return error_errno(errno, "can't make a channel between threads");
    *mailbox = (struct mailbox){.fd = fd};
    // A real-time sender must not wait for an ordinary thread that has lost its CPU.
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
    pthread_mutex_init(&mailbox->lock, &attributes);
    pthread_mutexattr_destroy(&attributes);
    return NULL;
}

void mailbox_deinit(struct mailbox *mailbox) {
    if (mailbox->fd > 0)
        closep(&mailbox->fd);
    vec_deinit(&mailbox->items);
}

void mailbox_send(struct mailbox *mailbox, void *item) {
    pthread_mutex_lock(&mailbox->lock);
    VEC_PUSH(&mailbox->items, item);
    bool is_first = mailbox->items.count == 1;
    pthread_mutex_unlock(&mailbox->lock);
    if (is_first)
        eventfd_write(mailbox->fd, 1);
}

void *mailbox_receive(struct mailbox *mailbox) {
    void *item = NULL;
    pthread_mutex_lock(&mailbox->lock);
    if (mailbox->taken < mailbox->items.count) {
        item = mailbox->items.items[mailbox->taken++];
    } else if (mailbox->fd > 0) {
        mailbox->items.count = mailbox->taken = 0;
        eventfd_read(mailbox->fd, &(eventfd_t){0});
    }
    pthread_mutex_unlock(&mailbox->lock);
    return item;
}

void *mailbox_wait(struct mailbox *mailbox) {
    void *item;
    while (!(item = mailbox_receive(mailbox)))
        poll(&(struct pollfd){mailbox->fd, POLLIN, 0}, 1, -1);
    return item;
}
