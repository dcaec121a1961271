// All the sinks of a recording. Each call goes to every one of them: see `struct sink_type`.
#pragma once

#include "sinks/sink.h"

struct sinks;

struct sinks *sinks_create(const struct sink_setup *setup);
void sinks_destroy(struct sinks *sinks);

void sinks_add(struct sinks *sinks, const struct event *event, const struct call *call);
void sinks_begin_part(struct sinks *sinks);
bool sinks_advance(struct sinks *sinks, uint64_t now);
void sinks_flush(struct sinks *sinks);
void sinks_finish(struct sinks *sinks);
void sinks_put_summary(struct sinks *sinks, cJSON *summary);
