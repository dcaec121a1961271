// Makes `sample` events of the captures of running threads.
#pragma once

#include "record/captures.h"

// The pipeline outlives the captures.
void samples_begin(struct captures *captures, struct pipeline *pipeline);
