// Thins out a series of samples and waits, so that their number grows with the logarithm of the
// time that they cover. One is drawn from each group, with a chance in proportion to its duration,
// and stands for the whole group. So the total of each state is exact, and no stack is favoured.
#pragma once

#include "calls/call.h"
#include "sinks/sinks.h"

struct thinning;

// About the first `detail` events of each state are left as they are. All of them are given to
// `call`, which may be NULL, and which outlives the result.
struct thinning *thinning_create(struct sinks *sinks, const struct call *call, unsigned detail);
// Tells the sinks of the groups that are not yet full.
void thinning_destroy(struct thinning *thinning);

void thinning_add(struct thinning *thinning, const struct event *event);

// Tells the sinks of a sample or wait as it is, but as one that happened directly in `call`.
void emit_time_spent(struct sinks *sinks, struct event event, const struct call *call);
