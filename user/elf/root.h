// Files as a process with another root directory sees them. A NULL `root` is this process's.
#pragma once

// Opens a regular file for reading as a process with that root would, links included. Returns the
// descriptor, or -1 and sets errno. Never blocks on a FIFO or opens a device.
int open_in_root(const char *root, const char *path);
// The absolute path with no links that such a process would find, or else a copy of `path`.
char *real_path_in_root(const char *root, const char *path);
