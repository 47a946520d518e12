// The maths of the cosine losses, written once for the CPU and for CUDA.
//
// A loss is `scale` times a sum of terms. With d(x, y) = 1 - cos(x, y), a pair's term is d(a, p) and a triplet's is
// max(0, margin + d(a, p) - d(a, n)). The gradient of each of a term's rows is a weighted sum of those same rows, so
// the forward pass keeps nine weights a term, and the backward pass is one sweep with no reductions.
#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/numbers.h"

namespace arnlu::losses {

struct Term {
  float loss;
  float weights[3][3];  // d loss / d row[role] = sum over k of weights[role][k] * row[k]
};

// A slot is one row of one term: slot = term * arity + role. The roles are anchor, positive and negative.
struct CosineProblem {
  const void* data[3];
  std::int64_t stride[3];  // between rows, in elements; within a row, elements are adjacent
  std::int64_t rows[3];
  const std::int64_t* index;  // each slot's row; null means that term i takes row i
  std::int64_t terms;
  std::int64_t dim;
  int matrices;  // `arity`, or 1 when every role indexes the same matrix
  int arity;
  Dtype dtype;
  Term* saved;  // one a term, from the forward pass to the backward pass
  float scale;

  ARNLU_INLINE std::int64_t slots() const { return terms * arity; }
  ARNLU_INLINE int matrix_of(int role) const { return matrices == 1 ? 0 : role; }
  ARNLU_INLINE std::int64_t row_of(std::int64_t term, int role) const {
    return index ? index[term * arity + role] : term;
  }

  // A pair's missing third row is its second again, which its weights ignore.
  template <class T>
  ARNLU_INLINE const T* row(std::int64_t term, int role) const {
    role = role < arity ? role : 1;
    return static_cast<const T*>(data[matrix_of(role)]) + row_of(term, role) * stride[matrix_of(role)];
  }

  ARNLU_INLINE bool in_bounds(std::int64_t term) const {
    for (int role = 0; role < arity; ++role) {
      if (row_of(term, role) < 0 || row_of(term, role) >= rows[matrix_of(role)]) return false;
    }
    return true;
  }

  // Gradient rows are numbered row * matrices + matrix. Without an index that is the slot's own number.
  ARNLU_INLINE std::int64_t destination_of(std::int64_t slot) const {
    return index ? index[slot] * matrices + (matrices == 1 ? 0 : slot % arity) : slot;
  }
  ARNLU_INLINE std::int64_t destinations() const {
    std::int64_t most = 0;
    for (int matrix = 0; matrix < matrices; ++matrix) most = rows[matrix] > most ? rows[matrix] : most;
    return most * matrices;
  }
};

struct Gradients {
  const float* upstream;
  void* data[3];              // contiguous, shaped like the inputs; null where none is wanted
  const std::int64_t* order;  // CUDA only, optional: the slots, stably sorted by destination

  // Null if that destination has no gradient to write.
  template <class T>
  ARNLU_INLINE T* row(const CosineProblem& problem, std::int64_t destination) const {
    const std::int64_t matrix = destination % problem.matrices, row = destination / problem.matrices;
    return data[matrix] && row < problem.rows[matrix] ? static_cast<T*>(data[matrix]) + row * problem.dim : nullptr;
  }
};

struct Products {
  float aa = 0, pp = 0, nn = 0, ap = 0, an = 0;

  ARNLU_INLINE void add(float a, float p, float n) { aa += a * a, pp += p * p, nn += n * n, ap += a * p, an += a * n; }
};

// Adds sign * cos(a, other) to the term's gradient weights, and returns the cosine.
// As in torch, a length is raised to 1e-8 before dividing, but its derivative is that of the true length.
ARNLU_INLINE float add_cosine(Term& term, int other, float sign, float aa, float oo, float ao) {
  constexpr float kShortest = 1e-8f;
  const float a = sqrtf(aa), o = sqrtf(oo);
  const float over_a = 1 / fmaxf(a, kShortest), over_o = 1 / fmaxf(o, kShortest);
  const float cosine = ao * over_a * over_o;
  term.weights[0][other] = term.weights[other][0] = sign * over_a * over_o;
  if (a > 0) term.weights[0][0] -= sign * cosine * over_a / a;
  if (o > 0) term.weights[other][other] = -sign * cosine * over_o / o;
  return cosine;
}

ARNLU_INLINE Term make_term(const Products& sums, int arity, float margin) {
  Term term{};
  const float positive = add_cosine(term, 1, -1, sums.aa, sums.pp, sums.ap);
  term.loss = arity == 2 ? 1 - positive : margin - positive + add_cosine(term, 2, 1, sums.aa, sums.nn, sums.an);
  return arity == 3 && term.loss <= 0 ? Term{} : term;  // a NaN fails the comparison, and so is kept
}

// One slot's share of its destination's gradient.
template <class T>
struct Contribution {
  const T *a, *p, *n;
  float wa, wp, wn;

  ARNLU_INLINE Contribution(const CosineProblem& problem, std::int64_t slot, float upstream) {
    const std::int64_t term = slot / problem.arity;
    const float* weights = problem.saved[term].weights[slot % problem.arity];
    const float factor = upstream * problem.scale;
    a = problem.row<T>(term, 0), p = problem.row<T>(term, 1), n = problem.row<T>(term, 2);
    wa = factor * weights[0], wp = factor * weights[1], wn = factor * weights[2];
  }
  ARNLU_INLINE float of(T x, T y, T z) const { return wa * widen(x) + wp * widen(y) + wn * widen(z); }
};

}  // namespace arnlu::losses
