#include "mixture/moments.hpp"

namespace covey {
namespace {

constexpr int kStep = kLanes<double>;
constexpr Index kMostAcrossRows = 14;  // columns of a full covariance

// Adds to some rows of a matrix, `Vectors` vectors wide, the sum over `count` rows of a^T b.
template <int Rows, int Vectors>
COVEY_INLINE void add_products(const double* a, const double* b, Index count, Index width,
                               double* to) {
  Doubles sums[Rows][Vectors] = {};
  do {
    COVEY_UNROLL
    for (int i = 0; i < Rows; ++i) {
      COVEY_UNROLL
      for (int v = 0; v < Vectors; ++v)
        sums[i][v] = mul_add(splat(a[i]), load(b + v * kStep), sums[i][v]);
    }
    a += width, b += width;
  } while (--count > 0);
  COVEY_UNROLL
  for (int i = 0; i < Rows; ++i) {
    COVEY_UNROLL
    for (int v = 0; v < Vectors; ++v)
      store(to + i * width + v * kStep, load(to + i * width + v * kStep) + sums[i][v]);
  }
}

// Calls body(c, vectors) for stretches of three vectors, then fewer, that cover `columns`.
template <class Body>
COVEY_INLINE void for_each_stretch(Index columns, Body body) {
  Index c = 0;
  // Four are taken as two and two, as the sums of a single vector would wait on each other.
  for (Index left = divide_up(columns, kStep); left > 2 && left != 4; left -= 3, c += 3 * kStep)
    body(c, std::integral_constant<int, 3>{});
  for (; c + kStep < columns; c += 2 * kStep) body(c, std::integral_constant<int, 2>{});
  if (c < columns) body(c, std::integral_constant<int, 1>{});
}

}  // namespace

bool sums_across_rows(const Mixture& mixture) {
  if (mixture.form != Mixture::Form::kDiagonal) return mixture.columns <= kMostAcrossRows;
  return mixture.columns <= kNarrow || mixture.columns * mixture.components <= 512;
}

MomentLayout::MomentLayout(const Mixture& mixture)
    : stack{mixture.form == Mixture::Form::kTied ? 1 : mixture.components, mixture.columns,
            mixture.form == Mixture::Form::kDiagonal},
      components(mixture.components),
      width(round_up(mixture.columns, std::max(kStep, 4))),
      head(round_up(2 * components + 1, 8)) {
  const Index each = mixture.form == Mixture::Form::kDiagonal ? width : width * width;
  second_step = mixture.form == Mixture::Form::kTied ? 0 : each;
  length = second(components - 1) + each;
}

PassSums MomentLayout::unpack(const double* sums) const {
  const Index columns = stack.columns;
  PassSums out{sums[log_likelihood()], Buffer<double>(components), Buffer<double>(components),
               Buffer<double>(components * columns), Buffer<double>(stack.count * stack.each())};
  for (Index j = 0; j < components; ++j) {
    out.weights[j] = sums[weight(j)], out.supports[j] = sums[support(j)];
    std::copy_n(sums + first(j), columns, &out.firsts[j * columns]);
  }
  for (Index j = 0; j < stack.count; ++j) {
    const double* const from = sums + second(j);
    double* const to = &out.seconds[j * stack.each()];
    for (Index a = 0; a < columns; ++a) {
      if (stack.is_diagonal) to[a] = from[a];
      for (Index b = 0; !stack.is_diagonal && b <= a; ++b)
        to[a * columns + b] = to[b * columns + a] = from[a * width + b];
    }
  }
  return out;
}

MomentSums::MomentSums(const Matrix& matrix, const Mixture& mixture, const double* about,
                       const double* negligible, double* sums)
    : matrix_(matrix),
      mixture_(mixture),
      layout_(mixture),
      about_(about),
      negligible_(negligible),
      sums_(sums),
      narrow_(sums_across_rows(mixture)) {
  const Index columns = mixture.columns;
  lane_sums_each_ =
      2 + columns +
      (mixture.form == Mixture::Form::kDiagonal ? columns : columns * (columns + 1) / 2);
  if (narrow_) {
    lane_sums_ = Buffer<double>(mixture.components * lane_sums_each_ * kStep, 0);
    return;
  }
  batch_ = Buffer<double>((kBatch + 1) * layout_.width, 0);
  entries_ = Buffer<Entry>(mixture.components * kBatch);
  entry_counts_ = Buffer<Index>(mixture.components, 0);
  if (mixture.form == Mixture::Form::kDiagonal) return;
  offsets_ = Buffer<double>(kBatch * layout_.width);
  weighted_ = Buffer<double>(kBatch * layout_.width);
}

template <class Width>
COVEY_INLINE void MomentSums::add_across_rows(const Tile<double>& rows, const double* weights,
                                              const Posterior& posterior, Width width) {
  const bool diagonal = mixture_.form == Mixture::Form::kDiagonal;
  const double* const from = rows.column(0);
  for (const Index j : posterior.reached()) {
    const double *mean = about_ + j * width, *shares = posterior.shares(j);
    double* to = &lane_sums_[j * lane_sums_each_ * kStep];
    Doubles parts[kTileVectors], offsets[kMostAcrossRows][kTileVectors], support = {};
    auto add = [&](Doubles value) COVEY_INLINE_LAMBDA { store(to, load(to) + value), to += kStep; };
    COVEY_UNROLL
    for (int v = 0; v < kTileVectors; ++v) {
      const Doubles weight = load(weights + v * kStep), share = load(shares + v * kStep);
      parts[v] = weight * share;
      support += weight > 0.0 ? share : Doubles{};
    }
    add(parts[0] + parts[1] + parts[2]);
    add(support);
    _Pragma("GCC unroll 4") for (Index a = 0, end = width; a < end; ++a) {
      Doubles weighted[kTileVectors], own[kTileVectors];
      COVEY_UNROLL
      for (int v = 0; v < kTileVectors; ++v) {
        own[v] = load(from + a * kMixtureRows + v * kStep) - mean[a];
        weighted[v] = parts[v] * own[v];
      }
      auto add_product = [&](const Doubles(&other)[kTileVectors]) COVEY_INLINE_LAMBDA {
        add(mul_add(weighted[2], other[2], mul_add(weighted[1], other[1], weighted[0] * other[0])));
      };
      add(weighted[0] + weighted[1] + weighted[2]);
      add_product(own);
      if (diagonal) continue;
      COVEY_UNROLL
      for (int v = 0; v < kTileVectors; ++v) offsets[a][v] = own[v];
      _Pragma("GCC unroll 4") for (Index b = 0; b < a; ++b) add_product(offsets[b]);
    }
  }
}

void MomentSums::add(const Tile<double>& rows, const RowId* ids, int count,
                     const Posterior& posterior) {
  alignas(64) double weights[kMixtureRows];
  if (count == kMixtureRows && !matrix_.weights) {
    for (int v = 0; v < kTileVectors; ++v) store(weights + v * kStep, splat(1.0));
  } else {
    for (int lane = 0; lane < kMixtureRows; ++lane)
      weights[lane] = lane < count ? matrix_.weight(ids[lane]) : 0;
  }
  for (int at = 0; at < kMixtureRows; at += kStep) {
    log_likelihood_ =
        mul_add(load(weights + at), load(posterior.log_densities() + at), log_likelihood_);
  }
  if (narrow_)
    return with_width(mixture_.columns,
                      [&](auto width) { add_across_rows(rows, weights, posterior, width); });

  for (int lane = 0; lane < count; ++lane)
    matrix_.read(ids[lane], &batch_[(batch_size_ + lane) * layout_.width]);
  std::uint64_t weighty = 0;
  for (int lane = 0; lane < count; ++lane) weighty |= std::uint64_t(weights[lane] > 0) << lane;
  for (const Index j : posterior.reached()) {
    const double* shares = posterior.shares(j);
    std::uint64_t lanes = 0;
    for (int at = 0; at < kMixtureRows; at += kStep)
      lanes |= sign_bits(negligible_[j] - load(shares + at)) << at;
    Entry* entry = &entries_[j * kBatch + entry_counts_[j]];
    double support = 0;
    for_each_bit(lanes & weighty, [&](int lane) {
      *entry++ = {batch_size_ + lane, weights[lane] * shares[lane]};
      support += shares[lane];
    });
    entry_counts_[j] = entry - &entries_[j * kBatch];
    sums_[layout_.support(j)] += support;
  }
  batch_size_ += count;
  if (batch_size_ + kMixtureRows > kBatch) flush_batch();
}

void MomentSums::flush_batch() {
  for (Index j = 0; j < mixture_.components; ++j) {
    if (entry_counts_[j] == 0) continue;
    // The batch's spare row holds the mean, padded like the others.
    std::copy_n(about_ + j * mixture_.columns, mixture_.columns, &batch_[kBatch * layout_.width]);
    double weight = 0;
    for (Index e = 0; e < entry_counts_[j]; ++e) weight += entries_[j * kBatch + e].weight;
    sums_[layout_.weight(j)] += weight;
    mixture_.form == Mixture::Form::kDiagonal ? flush_diagonal(j) : flush_matrix(j);
    entry_counts_[j] = 0;
  }
  batch_size_ = 0;
}

void MomentSums::flush_diagonal(Index j) {
  const Index width = layout_.width, count = entry_counts_[j];
  const Entry* const entries = &entries_[j * kBatch];
  for_each_stretch(mixture_.columns, [&](Index c, auto vectors) COVEY_INLINE_LAMBDA {
    const double* const rows = &batch_[c];
    Doubles mean[3], first[3] = {}, second[3] = {};
    COVEY_UNROLL
    for (int v = 0; v < decltype(vectors)::value; ++v)
      mean[v] = load(rows + kBatch * width + v * kStep);
    for (Index e = 0; e < count; ++e) {
      COVEY_UNROLL
      for (int v = 0; v < decltype(vectors)::value; ++v) {
        const Doubles offset = load(rows + entries[e].row * width + v * kStep) - mean[v];
        const Doubles weighted = offset * entries[e].weight;
        first[v] += weighted;
        second[v] = mul_add(weighted, offset, second[v]);
      }
    }
    COVEY_UNROLL
    for (int v = 0; v < decltype(vectors)::value; ++v) {
      double *to_first = sums_ + layout_.first(j) + c + v * kStep,
             *to_second = sums_ + layout_.second(j) + c + v * kStep;
      store(to_first, load(to_first) + first[v]);
      store(to_second, load(to_second) + second[v]);
    }
  });
}

void MomentSums::flush_matrix(Index j) {
  const Index width = layout_.width, columns = mixture_.columns;
  const double *const rows = batch_.data(), *const mean = rows + kBatch * width;
  double *const offsets = offsets_.data(), *const weighted = weighted_.data();
  double *const first = sums_ + layout_.first(j), *const second = sums_ + layout_.second(j);
  // So many rows at a time that they stay in the nearest cache.
  const Index run = std::max<Index>(1600 / width, 32), total = entry_counts_[j];
  for (Index begin = 0, step = divide_up(total, divide_up(total, run)); begin < total;
       begin += step) {
    const Index count = std::min(step, total - begin);
    const Entry* const entries = &entries_[j * kBatch + begin];
    for_each_stretch(width, [&](Index c, auto vectors) COVEY_INLINE_LAMBDA {
      Doubles about[3], sums[3];
      COVEY_UNROLL
      for (int v = 0; v < decltype(vectors)::value; ++v)
        about[v] = load(mean + c + v * kStep), sums[v] = load(first + c + v * kStep);
      for (Index e = 0; e < count; ++e) {
        const Entry entry = entries[e];
        COVEY_UNROLL
        for (int v = 0; v < decltype(vectors)::value; ++v) {
          const Doubles offset = load(rows + entry.row * width + c + v * kStep) - about[v];
          store(offsets + e * width + c + v * kStep, offset);
          store(weighted + e * width + c + v * kStep, offset * entry.weight);
          sums[v] += offset * entry.weight;
        }
      }
      COVEY_UNROLL
      for (int v = 0; v < decltype(vectors)::value; ++v) store(first + c + v * kStep, sums[v]);
    });
    for (Index a = 0; a < columns; a += 4) {
      for_each_stretch(std::min(a + 4, columns), [&](Index b, auto vectors) COVEY_INLINE_LAMBDA {
        constexpr int wide = decltype(vectors)::value;
        double* const to = second + a * width + b;
        columns - a > 2 ? add_products<4, wide>(weighted + a, offsets + b, count, width, to)
                        : add_products<2, wide>(weighted + a, offsets + b, count, width, to);
      });
    }
  }
}

void MomentSums::finish() {
  sums_[layout_.log_likelihood()] += sum_lanes(log_likelihood_);
  if (!narrow_) return flush_batch();
  const bool diagonal = mixture_.form == Mixture::Form::kDiagonal;
  const double* from = lane_sums_.data();
  auto move_to = [&](Index at) { sums_[at] += sum_lanes(load(from)), from += kStep; };
  for (Index j = 0; j < mixture_.components; ++j) {
    move_to(layout_.weight(j));
    move_to(layout_.support(j));
    for (Index a = 0; a < mixture_.columns; ++a) {
      const Index row = layout_.second(j) + (diagonal ? 0 : a * layout_.width);
      move_to(layout_.first(j) + a);
      move_to(row + a);
      for (Index b = 0; b < a && !diagonal; ++b) move_to(row + b);
    }
  }
}

}  // namespace covey
