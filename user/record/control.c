#include "record/control.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/io.h"
#include "base/json.h"
#include "base/text.h"

enum {
    BACKLOG = 16,
    LARGEST_ANSWER = 16 << 20,
};

static const char *const request_names[] = {
    [REQUEST_STATUS] = "status", [REQUEST_PAUSE] = "pause", [REQUEST_RESUME] = "resume",
    [REQUEST_ROTATE] = "rotate", [REQUEST_DUMP] = "dump",   [REQUEST_STOP] = "stop",
};

bool control_request_parse(const char *word, enum control_request *request) {
    for (size_t i = 0; i < ARRAY_SIZE(request_names); i++) {
        if (text_equal(word, request_names[i])) {
            *request = (enum control_request)i;
            return true;
        }
    }
    return false;
}

// By way of the descriptor, since a run's path can be too long for a socket's address.
static struct sockaddr_un address_in(int directory) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" RUN_CONTROL, directory);
    return address;
}

struct error *control_listen(const struct run *run, int *listener) {
    AS_USER(run_owner(run));
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct sockaddr_un address = address_in(run_directory(run));
    if (fd < 0 || fchmod(fd, 0600) || bind(fd, (struct sockaddr *)&address, sizeof address) ||
        listen(fd, BACKLOG))
        return error_errno(errno, "can't make the socket %s/" RUN_CONTROL, run_path(run));
    *listener = take_fd(&fd);
    return NULL;
}

void control_close(const struct run *run, int *listener) {
    if (*listener < 0)
        return;
    AS_USER(run_owner(run));
    unlinkat(run_directory(run), RUN_CONTROL, 0);
    closep(listener);
}

void control_answer(int connection, struct slice json) {
    send(connection, json.data, json.length, MSG_NOSIGNAL);
    close(connection);
}

void control_refuse(int connection, const char *why) {
    AUTO(buf_deinit) struct buf json = {0};
    buf_add_text(&json, "{\"ok\":false");
    json_put_string(&json, "error", why);
    buf_add_char(&json, '}');
    control_answer(connection, buf_slice(&json));
}

static bool is_allowed(const struct run *run, int connection) {
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           (peer.uid == 0 || peer.uid == run_owner(run)->uid);
}

int control_accept(const struct run *run, int listener) {
    int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (connection < 0 || is_allowed(run, connection))
        return connection;
    control_refuse(connection, "only the run's owner and root may control it");
    return -1;
}

bool control_read(int connection, enum control_request *request) {
    char word[16] = {0};
    if (recv(connection, word, sizeof word - 1, 0) > 0 && control_request_parse(word, request))
        return true;
    control_refuse(connection, "unknown request");
    return false;
}

struct error *control_ask(const char *directory, enum control_request request, struct buf *answer) {
    AUTO_CLOSE int place = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int fd = place < 0 ? -1 : socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_un address = address_in(place);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address)) {
        struct error *error = error_errno(errno, "can't reach the recorder of %s", directory);
        return error_errnum(error) == EACCES
                   ? error_hint(error, "only the run's owner and root may control it")
                   : error;
    }
    send(fd, request_names[request], strlen(request_names[request]), MSG_NOSIGNAL);
    TRY(error_unless(io_read(fd, "the recorder's answer", LARGEST_ANSWER, answer), ECONNRESET));
    return answer->length ? NULL : error_create("the recording in %s has ended", directory);
}
