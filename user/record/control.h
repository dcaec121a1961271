// The socket in a run's directory through which `tracer ctl` steers the recording. A request is one
// word, and its answer one JSON object.
#pragma once

#include "store/run.h"

enum control_request {
    REQUEST_STATUS,
    REQUEST_PAUSE,
    REQUEST_RESUME,
    REQUEST_ROTATE,
    REQUEST_DUMP,
    REQUEST_STOP,
};

// False if there is no request of that name.
bool control_request_parse(const char *word, enum control_request *request);

// `*listener` polls as readable when a request waits.
MUST_USE struct error *control_listen(const struct run *run, int *listener);
// Closes the listener, if there is one, and removes the socket.
void control_close(const struct run *run, int *listener);
// A new connection, or -1. One from anyone but root or the run's owner is refused.
int control_accept(const struct run *run, int listener);
// For a connection that polls as readable. If it holds no request, it is answered and closed.
bool control_read(int connection, enum control_request *request);
// Each answers, and closes the connection.
void control_answer(int connection, struct slice json);
void control_refuse(int connection, const char *why);

// Asks the recorder of the run in `directory`, and appends its answer.
MUST_USE struct error *control_ask(const char *directory, enum control_request request,
                                   struct buf *answer);
