// What can be asked of a space. Arrays are indexed by place, and null weights are all 1.
#pragma once

#include "neighbours/space.hpp"

namespace covey {

// The weight within `limit` of each place, its own included. Counting may stop above `enough`.
void weigh_neighbourhoods(const Space& space, double limit, const double* weights, double enough,
                          double* totals);

// Joins members that are within `limit` of each other. Each gets its group's least place; the rest
// -1.
void connect_members(const Space& space, double limit, const bool* members, Label* groups);

// For each seeker, the nearest source within `limit`, or -1. Of equally near ones, the row that
// sorts first wins, so that the rows' order plays no part.
void find_nearest(const Space& space, double limit, const bool* seekers, const bool* sources,
                  Label* nearest, double* distances);

// The same for the rows of `others`, one by one, in a space whose tree holds the rows themselves.
// Of equal rows, the first wins. `nearest` gets rows, not places.
void find_nearest_to(const Space& space, const Matrix& others, double limit, Label* nearest,
                     double* distances);

// The distance to each place's k-th nearest, itself included and each counted `copies` times; and
// the nearest `kept` of those k, sorted only if `in_order`.
void find_k_nearest(const Space& space, Index k, const double* copies, Index kept, bool in_order,
                    double* distances, RowId* neighbours);

// A minimum spanning tree, where an edge is at least as long as `floors` at both its ends.
// `neighbours` has, for each place, `kept` others that are no farther than its floor.
void find_spanning_tree(const Space& space, const double* floors, const RowId* neighbours,
                        Index kept, RowId* ends, double* lengths);

}  // namespace covey
