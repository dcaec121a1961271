// Carries pointers from any threads to one other, in order. Sending never waits for the receiver.
#pragma once

#include <pthread.h>

#include "base/error.h"
#include "base/vec.h"

struct mailbox {
    int fd; // polls as readable when something has been sent
    pthread_mutex_t lock;
    VEC(void *) items;
    size_t taken; // how many of the items have been received
};

MUST_USE struct error *mailbox_init(struct mailbox *mailbox);
// What it still holds is not freed. One that is all zeros can be read and deinitialised too.
void mailbox_deinit(struct mailbox *mailbox);

void mailbox_send(struct mailbox *mailbox, void *item);
// The next item, or NULL. Call it until it gives NULL before polling again.
void *mailbox_receive(struct mailbox *mailbox);
// The next item, whenever it comes.
void *mailbox_wait(struct mailbox *mailbox);
