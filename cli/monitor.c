#include "cli/monitor.h"

#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/console.h"

// A short run is over before a status line would help.
enum {
    UPDATES_BEFORE_STATUS = 2
};

// Writes what standard error takes without waiting, and returns how much that was.
static size_t write_if_ready(struct slice text) {
    if (poll(&(struct pollfd){STDERR_FILENO, POLLOUT, 0}, 1, 0) <= 0)
        return 0;
    ssize_t count = write(STDERR_FILENO, text.data, text.length);
    return count < 0 ? text.length : (size_t)count;
}

// Where the program uses the terminal too, the status goes at the right of the line below the
// cursor, which stays where it was: a prompt must survive.
static void draw_status(struct monitor *monitor, const char *status) {
    if (text_equal(status, monitor->status))
        return;
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    int width = (size.ws_col ?: 80) - 1;
    AUTO_FREE char *text = monitor->shares_terminal
                               ? str_format("\033D\033[A\0337\033[B\r\033[K%*.*s\0338",
                                            *status ? width : 0, width, status)
                               : str_format("\r%.*s\033[K", width, status);
    if (write_if_ready(slice_of(text)))
        snprintf(monitor->status, sizeof monitor->status, "%s", status);
}

// The status line is not drawn by a background job, nor over a full-screen program.
static bool may_draw(void) {
    struct termios mode;
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return (foreground <= 0 || foreground == getpgrp()) && tcgetattr(STDERR_FILENO, &mode) == 0 &&
           mode.c_lflag & ICANON;
}

static void show_progress(void *context, const struct progress *progress) {
    struct monitor *monitor = context;
    if (!monitor->status_wanted || ++monitor->updates < UPDATES_BEFORE_STATUS)
        return;
    AUTO_FREE char *status = str_format(
        "tracer: %s calls, %s/s, %s lost, %s written%s", format_count(progress->calls).text,
        format_count(progress->rate).text, format_count(progress->lost).text,
        format_size(progress->bytes).text, progress->paused ? ", paused" : "");
    bool is_visible =
        may_draw() || (!monitor->shares_terminal && tcgetpgrp(STDERR_FILENO) == getpgrp());
    if (is_visible && pthread_mutex_trylock(&monitor->lock) == 0) {
        draw_status(monitor, status);
        pthread_mutex_unlock(&monitor->lock);
    }
}

static size_t show_tree(void *context, struct slice text) {
    struct monitor *monitor = context;
    if (pthread_mutex_trylock(&monitor->lock))
        return 0;
    draw_status(monitor, "");
    size_t shown = 0;
    while (shown < text.length) {
        // A pipe that polls as ready is only sure to take PIPE_BUF bytes without blocking, so write
        // as many whole lines as fit in that.
        struct slice part = {text.data + shown, text.length - shown};
        const char *end = part.length > PIPE_BUF ? memrchr(part.data, '\n', PIPE_BUF) : NULL;
        size_t count = write_if_ready(end ? (struct slice){part.data, end + 1 - part.data} : part);
        if (!count)
            break;
        shown += count;
    }
    pthread_mutex_unlock(&monitor->lock);
    return shown;
}

static void show_notice(void *context, enum notice_level level, const char *text) {
    struct monitor *monitor = context;
    if (level == NOTICE_DETAIL || (monitor->quiet && level != NOTICE_ERROR))
        return;
    pthread_mutex_lock(&monitor->lock);
    draw_status(monitor, "");
    console_say(text);
    pthread_mutex_unlock(&monitor->lock);
}

void monitor_init(bool quiet, bool starts_program, struct monitor *monitor) {
    const char *terminal = getenv("TERM") ?: "";
    *monitor = (struct monitor){
        .notices = {show_notice, monitor},
        .display = {monitor, show_progress, show_tree},
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .quiet = quiet,
        .status_wanted = !quiet && isatty(STDERR_FILENO) && !text_equal(terminal, "dumb"),
        .shares_terminal = starts_program,
    };
}

void monitor_deinit(struct monitor *monitor) {
    draw_status(monitor, "");
}
