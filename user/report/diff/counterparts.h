// Finds which thread of one run stands for which of another, by what they did.
#pragma once

#include "report/diff/comparison.h"

// Appends the pairs of lanes that did not do exactly the same.
void counterparts_of_lanes(const struct side sides[2], struct pairs *lanes);

// A pool of threads deals out its work differently each time. This finds the calls that one run
// made in one of these lanes and the other in another, marks them `moved`, and returns how many
// they are. It appends those that may still differ.
uint64_t counterparts_of_moved_calls(struct side sides[2], const struct pairs *lanes,
                                     struct pairs *calls);
