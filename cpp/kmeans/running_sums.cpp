#include "kmeans/running_sums.hpp"

#include <span>

#include "base/tile.hpp"

namespace covey {
namespace {

// A cluster is recounted once rows that left it outweigh what remains by this much: by then
// subtraction has cost it about five of its sixteen digits.
constexpr double kCancellationLimit = 1e5;
constexpr Index kAhead = 6;

}  // namespace

RunningSums::RunningSums(const Matrix& matrix, Index clusters)
    : weights(clusters, 0),
      means(clusters * matrix.columns, 0),
      residues(clusters * matrix.columns, 0),
      scatters(clusters, 0),
      changed(clusters, true),
      matrix_(matrix),
      clusters_(clusters),
      record_length_(round_up(sizeof(Part) / sizeof(double) + 2 * padded(matrix.columns), 8)),
      stripes_(matrix.rows, clusters, record_length_),
      records_(stripes_.count() * clusters * record_length_) {
  for (Index stripe = 0; stripe < stripes_.count(); ++stripe) {
    for (Index j = 0; j < clusters; ++j) part(stripe, j) = {};
  }
}

template <class T>
void RunningSums::move_anchor(Part& part, const T* anchor, Index width) {
  double *old = part.anchor(width), *sum = part.sum();
  if (part.rows == 0) {
    part = {};
    std::fill_n(sum, width, 0.0);
  } else {
    for (Index c = 0; c < width; ++c) {
      const double shift = old[c] - anchor[c];
      part.squares += shift * (2 * sum[c] + part.weight * shift);
      sum[c] += part.weight * shift;
    }
  }
  std::copy_n(anchor, width, old);
}

// A negative weight takes the row out.
template <class T, class Width>
COVEY_INLINE void RunningSums::add(Part& part, const T* __restrict row, double weight,
                                   Width width) {
  // An anchor of next to no weight may lie far from the mean, so a much heavier row takes over.
  if (part.rows == 0 || weight > 1024 * part.weight) move_anchor(part, row, width);
  const double* __restrict const anchor = part.anchor(width);
  double* __restrict const sum = part.sum();
  constexpr int lanes = kLanes<double>;
  double squares = 0;
  Index c = 0;
  if (width >= 2 * lanes) {
    Doubles halves[2] = {};
    while (c + 2 * lanes <= width) {
      COVEY_UNROLL
      for (int h = 0; h < 2; ++h, c += lanes) {
        const Doubles offset = load_doubles(row + c) - load(anchor + c);
        store(sum + c, load(sum + c) + weight * offset);
        halves[h] = mul_add(offset, offset, halves[h]);
      }
    }
    squares = sum_lanes(halves[0] + halves[1]);
  }
  for (; c < width; ++c) {
    const double offset = row[c] - anchor[c];
    sum[c] += weight * offset;
    squares += offset * offset;
  }
  squares *= weight;
  part.rows += weight > 0 ? 1 : -1;
  part.weight += weight;
  part.squares += squares;
  part.is_touched = true;
  if (weight < 0) part.weight_removed -= weight, part.squares_removed -= squares;
}

// Calls body(add_row), where add_row(cluster, row, weight) is made for the rows' type and width.
template <class Body>
COVEY_INLINE void RunningSums::with_adder(Index stripe, Body body) const {
  double* const records = &records_[stripe * clusters_ * record_length_];
  matrix_.with_rows([&, length = record_length_](auto width, auto row_at) COVEY_INLINE_LAMBDA {
    body([=](Label cluster, Index row, double weight) COVEY_INLINE_LAMBDA {
      add(*reinterpret_cast<Part*>(records + cluster * length), row_at(row), weight, width);
    });
  });
}

void RunningSums::recount(const Label* labels, const Flags& chosen) {
  stripes_.for_each_share(
      matrix_.rows * (matrix_.columns + 12.0), [&](const Stripes::Share& share) {
        for (Label j = share.first_cluster; j < share.end_cluster; ++j) {
          if (chosen[j]) (part(share.stripe, j) = {}).is_touched = true;
        }
        with_adder(share.stripe, [&](auto add_row) {
          Stripes::for_each_member(share, matrix_, labels, chosen.data(),
                                   [=](Index row, double weight)
                                       COVEY_INLINE_LAMBDA { add_row(labels[row], row, weight); });
        });
      });
  summarise_touched();
}

void RunningSums::apply(const Stripes::Share share, const Moves& moves) {
  auto from_row = [&](Index row) {
    return std::partition_point(moves.data(), moves.data() + moves.size(),
                                [=](Move move) { return move.row < row; });
  };
  const Move *const begin = from_row(share.begin), *const end = from_row(share.end);
  if (begin == end) return;
  Moves owned(end - begin);
  Move* last = owned.data();
  for (const Move move : std::span(begin, end))
    *last = move, last += int(share.owns(move.from)) | share.owns(move.to);
  with_adder(share.stripe, [=, first = owned.data(), matrix = matrix_](auto add_row) {
    for (const Move* move = first; move != last; ++move) {
      if (matrix.columns > kNarrow && last - move > kAhead) matrix.prefetch(move[kAhead].row);
      const auto [row, from, to] = *move;
      const double weight = matrix.weight(row);
      if (weight == 0) continue;
      if (share.owns(from)) add_row(from, row, -weight);
      if (share.owns(to)) add_row(to, row, weight);
    }
  });
}

void RunningSums::finish(const Label* labels) {
  const Flags worn = summarise_touched();
  if (std::count(worn.begin(), worn.end(), 1) > 0) recount(labels, worn);
}

// Merges a cluster's stripes, and says whether it needs a recount. `sum` is scratch.
bool RunningSums::summarise(Index cluster, double* __restrict sum) {
  const Index width = matrix_.columns;
  Part* heaviest = nullptr;
  bool is_touched = false;
  for (Index stripe = 0; stripe < stripes_.count(); ++stripe) {
    Part& next = part(stripe, cluster);
    is_touched |= std::exchange(next.is_touched, false);
    if (next.rows > 0 && (!heaviest || next.weight > heaviest->weight)) heaviest = &next;
  }
  if (!is_touched) return false;
  weights[cluster] = scatters[cluster] = 0;
  changed[cluster] = true;
  if (!heaviest) return false;

  const double* anchor = heaviest->anchor(width);
  Part total{};
  std::copy_n(heaviest->sum(), width, sum);
  for (Index stripe = 0; stripe < stripes_.count(); ++stripe) {
    Part& next = part(stripe, cluster);
    if (next.rows == 0) continue;
    total.weight += next.weight;
    total.squares += next.squares;
    total.weight_removed += next.weight_removed;
    total.squares_removed += next.squares_removed;
    if (&next == heaviest) continue;
    for (Index c = 0; c < width; ++c) {
      const double shift = next.anchor(width)[c] - anchor[c], partial = next.sum()[c];
      total.squares += shift * (2 * partial + next.weight * shift);
      sum[c] += partial + next.weight * shift;
    }
  }
  if (!(total.weight * kCancellationLimit > total.weight_removed)) return true;

  double* __restrict mean = &means[cluster * width], * __restrict rest = &residues[cluster * width];
  const bool whole_weight = total.weight == std::trunc(total.weight);
  for (Index c = 0; c < width; ++c) {
    // Integers add up exactly, and then one division gives the very mean of the plain formula.
    const double whole = anchor[c] * total.weight + sum[c], offset = sum[c] / total.weight;
    const bool exact = whole_weight & (std::abs(whole) < 0x1p51) &
                       (anchor[c] + 0x1.8p52 - 0x1.8p52 == anchor[c]) &
                       (sum[c] + 0x1.8p52 - 0x1.8p52 == sum[c]);
    mean[c] = exact ? whole / total.weight : anchor[c] + offset;
    rest[c] = offset;
  }
  weights[cluster] = total.weight;
  scatters[cluster] = std::max(total.squares - dot<double>(sum, rest, width), 0.0);
  for (Index c = 0; c < width; ++c) rest[c] += anchor[c] - mean[c];
  return total.weight_removed > 0 &&
         total.squares + total.squares_removed > kCancellationLimit * scatters[cluster];
}

RunningSums::Flags RunningSums::summarise_touched() {
  Flags worn(clusters_, 0);
  parallel_blocks(clusters_, stripes_.count() * (2.0 * matrix_.columns + 20),
                  [&](Index begin, Index end) {
                    Buffer<double> sum(matrix_.columns);
                    for (Index j = begin; j < end; ++j) worn[j] = summarise(j, sum.data());
                  });
  return worn;
}

}  // namespace covey
