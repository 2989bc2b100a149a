#include "neighbours/condense.hpp"

#include "base/pool.hpp"
#include "neighbours/forest.hpp"

namespace covey {

Condensed condense(Index points, const RowId* ends, const double* lengths, Index least_size,
                   Label* clusters, double* exits) {
  constexpr Label kNone = -1;
  struct Group {
    RowId size;
    Label cluster;
    RowId next;  // members that are in no cluster yet form a ring
  };
  Buffer<Group> groups(points);
  for (Index point = 0; point < points; ++point) groups[point] = {1, kNone, RowId(point)};
  Forest forest(points);
  Condensed tree;
  least_size = std::min(least_size, points);
  auto new_cluster = [&] {
    tree.parents.push_back(kNone);
    tree.births.push_back(kInfinity<double>);
    return Label(tree.parents.size() - 1);
  };

  struct Part {
    RowId root;  // as it was before this length
    Group group;
    RowId joined;
  };
  std::vector<Part> parts;
  for (Index begin = 0, end; begin < points - 1; begin = end) {
    if (begin % 65536 == 0) check_interrupt();
    const double length = lengths[begin];
    parts.clear();
    for (end = begin; end < points - 1 && (end == begin || lengths[end] == length); ++end) {
      if (end + 16 < points - 1)
        forest.prefetch(ends[2 * end + 32]), forest.prefetch(ends[2 * end + 33]);
      for (const RowId point : {ends[2 * end], ends[2 * end + 1]}) {
        const RowId root = forest.root(point);
        if (groups[root].size > 0) parts.push_back({root, groups[root], 0});
        groups[root].size = 0;
      }
    }
    for (Index edge = begin; edge < end; ++edge) forest.join(ends[2 * edge], ends[2 * edge + 1]);
    for (Part& part : parts) part.joined = forest.root(part.root);
    if (end - begin > 1)
      std::sort(parts.begin(), parts.end(),
                [](const Part& a, const Part& b) { return a.joined < b.joined; });

    for (auto first = parts.begin(), last = first; first != parts.end(); first = last) {
      Index size = 0, large = 0;
      Label cluster = kNone;
      for (; last != parts.end() && last->joined == first->joined; ++last) {
        size += last->group.size;
        if (last->group.cluster != kNone) ++large, cluster = last->group.cluster;
      }
      if (large > 1 || (large == 0 && size >= least_size)) cluster = new_cluster();
      for (auto part = first; part != last; ++part) {
        if (cluster == kNone) {
          std::swap(groups[first->root].next, groups[part->root].next);
        } else if (part->group.cluster == kNone) {
          for (RowId left = part->group.size, point = part->root; left > 0;
               --left, point = groups[point].next) {
            clusters[point] = cluster, exits[point] = length;
          }
        } else if (large > 1) {
          tree.parents[part->group.cluster] = cluster;
          tree.births[part->group.cluster] = length;
        }
      }
      groups[first->joined].size = RowId(size);
      groups[first->joined].cluster = cluster;
    }
  }
  return tree;
}

}  // namespace covey
