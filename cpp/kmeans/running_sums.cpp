#include "kmeans/running_sums.hpp"

namespace covey {
namespace {

// A cluster is recounted once rows that left it outweigh what remains by this much: by then
// subtraction has cost it about five of its sixteen digits.
constexpr double kCancellationLimit = 1e5;

}  // namespace

RunningSums::RunningSums(const Matrix& matrix, Index clusters)
    : weights(clusters, 0),
      means(clusters * matrix.columns, 0),
      residues(clusters * matrix.columns, 0),
      scatters(clusters, 0),
      changed(clusters, true),
      matrix_(matrix),
      clusters_(clusters),
      record_length_(round_up(sizeof(Part) / sizeof(double) + 2 * matrix.columns, 8)),
      stripes_(matrix.rows, clusters, record_length_),
      records_(stripes_.count() * clusters * record_length_) {}

template <class T>
void RunningSums::move_anchor(Part& part, const T* anchor, Index width) {
  double *old = part.anchor(), *sum = old + width;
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
  const double* __restrict const anchor = part.anchor();
  double* __restrict const sum = part.anchor() + width;
  constexpr int lanes = kLanes<double>;
  double squares = 0;
  Index c = 0;
  if (width >= 2 * lanes) {
    Doubles halves[2] = {};
    while (c + 2 * lanes <= width) {
      COVEY_UNROLL
      for (int h = 0; h < 2; ++h, c += lanes) {
        Doubles offset;
        COVEY_UNROLL
        for (int lane = 0; lane < lanes; ++lane) offset[lane] = row[c + lane];
        offset -= load(anchor + c);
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
  if (weight < 0) part.weight_removed -= weight, part.squares_removed -= squares;
}

template <class Width>
COVEY_INLINE void RunningSums::add_row(Part& part, Index row, double weight, Width width,
                                       double* scratch) const {
  const void* const from = matrix_.address(row, 0);
  const bool is_plain = matrix_.is_plain();
  if (is_plain && matrix_.type == Matrix::Type::kFloat32)
    return add(part, static_cast<const float*>(from), weight, width);
  if (!is_plain) matrix_.read(row, scratch, width);
  add(part, is_plain ? static_cast<const double*>(from) : scratch, weight, width);
}

void RunningSums::recount(const Label* labels, const Flags& chosen) {
  stripes_.for_each_share(
      matrix_.rows * (matrix_.columns + 12.0), [&](const Stripes::Share& share) {
        for (Label j = share.first_cluster; j < share.end_cluster; ++j) {
          if (chosen[j]) part(share.stripe, j) = {};
        }
        Buffer<double> x(matrix_.columns);
        with_width(matrix_.columns, [&](auto width) {
          Stripes::for_each_member(
              share, matrix_, labels, chosen.data(), [&](Index row) COVEY_INLINE_LAMBDA {
                add_row(part(share.stripe, labels[row]), row, matrix_.weight(row), width, x.data());
              });
        });
      });
  summarise(chosen);
}

void RunningSums::count_all(const Label* labels) { recount(labels, Flags(clusters_, 1)); }

void RunningSums::apply(const std::vector<Move>& moves, const Label* labels) {
  if (moves.empty()) return;
  const Index ahead = matrix_.columns > 32 ? 8 : 24;
  stripes_.for_each_share(
      moves.size() * (2.0 * matrix_.columns + 40), [&](const Stripes::Share& share) {
        auto from_row = [&](Index row) {
          return std::partition_point(moves.begin(), moves.end(),
                                      [&](Move move) { return move.row < row; });
        };
        Buffer<double> x(matrix_.columns);
        with_width(matrix_.columns, [&](auto width) {
          for (auto move = from_row(share.begin), end = from_row(share.end); move != end; ++move) {
            if (end - move > ahead)
              matrix_.prefetch(move[ahead].row), __builtin_prefetch(labels + move[ahead].row);
            const double weight = matrix_.weight(move->row);
            if (weight == 0) continue;
            auto update = [&](Label cluster, double change) COVEY_INLINE_LAMBDA {
              if (!share.owns(cluster)) return;
              add_row(part(share.stripe, cluster), move->row, change, width, x.data());
            };
            update(move->from, -weight);
            update(labels[move->row], weight);
          }
        });
      });
  Flags touched(clusters_, 0);
  for (Move move : moves) touched[move.from] = touched[labels[move.row]] = 1;
  const Flags worn = summarise(touched);
  if (std::count(worn.begin(), worn.end(), 1) > 0) recount(labels, worn);
}

// Merges a cluster's stripes, and says whether it needs a recount. `sum` is scratch.
bool RunningSums::summarise(Index cluster, double* __restrict sum) {
  const Index width = matrix_.columns;
  Part* heaviest = nullptr;
  for (Index stripe = 0; stripe < stripes_.count(); ++stripe) {
    Part& next = part(stripe, cluster);
    if (next.rows > 0 && (!heaviest || next.weight > heaviest->weight)) heaviest = &next;
  }
  weights[cluster] = scatters[cluster] = 0;
  changed[cluster] = true;
  if (!heaviest) return false;

  const double* anchor = heaviest->anchor();
  Part total{};
  std::copy_n(anchor + width, width, sum);
  for (Index stripe = 0; stripe < stripes_.count(); ++stripe) {
    Part& next = part(stripe, cluster);
    if (next.rows == 0) continue;
    total.weight += next.weight;
    total.squares += next.squares;
    total.weight_removed += next.weight_removed;
    total.squares_removed += next.squares_removed;
    if (&next == heaviest) continue;
    for (Index c = 0; c < width; ++c) {
      const double shift = next.anchor()[c] - anchor[c], partial = next.anchor()[width + c];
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

RunningSums::Flags RunningSums::summarise(const Flags& chosen) {
  Flags worn(clusters_, 0);
  parallel_blocks(clusters_, stripes_.count() * (2.0 * matrix_.columns + 20),
                  [&](Index begin, Index end) {
                    Buffer<double> sum(matrix_.columns);
                    for (Index j = begin; j < end; ++j)
                      worn[j] = chosen[j] && summarise(j, sum.data());
                  });
  return worn;
}

}  // namespace covey
