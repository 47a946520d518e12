// Tensors cross as addresses and sizes, from arnlu/ops/gateway.py alone.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "kernels/backends.h"
#include "kernels/product.h"

namespace py = pybind11;
using namespace arnlu::losses;

namespace {

using Address = std::uintptr_t;
using Matrix = std::tuple<Address, std::int64_t, std::int64_t>;  // data, stride, rows
// matrices, index, terms, dim, arity, dtype, saved, scale
using Description = std::tuple<std::vector<Matrix>, Address, std::int64_t, std::int64_t, int, int, Address, float>;
// The fields of NormProblem, and of Factor
using NormDescription = std::tuple<Address, Address, Address, std::int64_t, int, int, float, std::uint64_t>;
using FactorLayout = std::tuple<Address, std::int64_t, std::int64_t, std::int64_t, std::int64_t>;
// (-1, SIMD level, threads) for the CPU, or (device, 0, stream) for CUDA
using Target = std::tuple<int, int, Address>;

template <class T>
T* pointer(Address address) {
  return reinterpret_cast<T*>(address);
}

CosineProblem make_problem(const Description& description) {
  const auto& [matrices, index, terms, dim, arity, dtype, saved, scale] = description;
  CosineProblem problem{{},
                        {},
                        {},
                        pointer<std::int64_t>(index),
                        terms,
                        dim,
                        static_cast<int>(matrices.size()),
                        arity,
                        static_cast<Dtype>(dtype),
                        pointer<Term>(saved),
                        scale};
  for (std::size_t i = 0; i < matrices.size() && i < 3; ++i) {
    problem.data[i] = pointer<void>(std::get<0>(matrices[i]));
    problem.stride[i] = std::get<1>(matrices[i]);
    problem.rows[i] = std::get<2>(matrices[i]);
  }
  return problem;
}

NormProblem make_problem(const NormDescription& description) {
  const auto [weight, normalised, scales, rows, dim, dtype, rate, seed] = description;
  return {pointer<float>(weight),
          pointer<float>(normalised),
          pointer<float>(scales),
          rows,
          dim,
          static_cast<Dtype>(dtype),
          rate,
          seed};
}

Factor make_factor(const FactorLayout& layout) {
  const auto [data, lines, depth, line_stride, depth_stride] = layout;
  return {pointer<float>(data), lines, depth, line_stride, depth_stride};
}

Cpu cpu_of(const Target& target) {
  const auto [device, simd, threads] = target;
  return {static_cast<Simd>(simd), static_cast<int>(threads)};
}

template <class Run>
void run_on(const Target& target, const Run& run) {
  const auto [device, simd, threads_or_stream] = target;
  if (device < 0) return run(cpu_of(target));
#ifdef ARNLU_CUDA
  run(Cuda{device, threads_or_stream});
#else
  throw std::runtime_error("arnlu was built without CUDA");
#endif
}

}  // namespace

void bind_kernels(py::module_& module) {
  using WithoutGil = py::call_guard<py::gil_scoped_release>;
#ifdef ARNLU_CUDA
  module.attr("CUDA_BUILD") = ARNLU_CUDA;
#else
  module.attr("CUDA_BUILD") = py::none();
#endif
  module.attr("BEST_SIMD") = static_cast<int>(best_simd());
  module.attr("SAVED_FLOATS") = sizeof(Term) / sizeof(float);

  module.def(
      "cosine_forward",
      [](const Target& target, const Description& problem, float margin, Address loss) {
        run_on(target,
               [&](auto backend) { cosine_forward(backend, make_problem(problem), margin, pointer<float>(loss)); });
      },
      WithoutGil());
  module.def(
      "cosine_backward",
      [](const Target& target, const Description& problem, Address upstream, const std::vector<Address>& outputs,
         Address order) {
        Gradients gradients{pointer<float>(upstream), {}, pointer<std::int64_t>(order)};
        for (std::size_t i = 0; i < outputs.size() && i < 3; ++i) gradients.data[i] = pointer<void>(outputs[i]);
        run_on(target, [&](auto backend) { cosine_backward(backend, make_problem(problem), gradients); });
      },
      WithoutGil());
  module.attr("LARGEST_ATTENTION") = kLargestAttention;
  module.def(
      "attention",
      [](const Target& target, const std::array<Address, 4>& in, std::int64_t windows, int heads, int head_dim,
         int dtype, float rate, std::uint64_t seed, Address upstream, const std::vector<Address>& out) {
        const Cpu cpu = cpu_of(target);
        const auto [queries, keys, values, bounds] = in;
        const AttentionProblem problem{pointer<void>(queries),
                                       pointer<void>(keys),
                                       pointer<void>(values),
                                       pointer<std::int64_t>(bounds),
                                       windows,
                                       heads,
                                       head_dim,
                                       static_cast<Dtype>(dtype),
                                       rate,
                                       seed};
        if (!upstream) return attention_forward(cpu, problem, pointer<void>(out.at(0)));
        attention_backward(cpu, problem, pointer<void>(upstream),
                           {pointer<void>(out.at(0)), pointer<void>(out.at(1)), pointer<void>(out.at(2))});
      },
      WithoutGil());
  module.def(
      "dropout",
      [](const Target& target, int dtype, Address input, Address output, std::int64_t size, float rate,
         std::uint64_t seed) {
        dropout(cpu_of(target), static_cast<Dtype>(dtype), pointer<void>(input), pointer<void>(output), size, rate,
                seed);
      },
      WithoutGil());

  module.attr("IS_AMD") = is_amd();
  module.def("has_product", [](int simd, bool in_bf16) { return has_product(static_cast<Simd>(simd), in_bf16); });
  module.def(
      "product",
      [](const Target& target, const FactorLayout& left, const FactorLayout& right, bool in_bf16, Address out,
         Address bias, Address row_sums, Address gelu_slopes, Address gains) {
        product(cpu_of(target),
                {make_factor(left), make_factor(right), in_bf16, pointer<float>(out), pointer<float>(bias),
                 pointer<float>(row_sums), pointer<float>(gelu_slopes), pointer<float>(gains)});
      },
      WithoutGil());

  module.attr("NORM_BLOCK_ROWS") = kNormBlockRows;
  module.def(
      "residual_norm_forward",
      [](const Target& target, const NormDescription& problem, Address update, Address residual, Address bias,
         float epsilon, Address output) {
        residual_norm_forward(cpu_of(target), make_problem(problem), pointer<void>(update), pointer<float>(residual),
                              pointer<float>(bias), epsilon, pointer<float>(output));
      },
      WithoutGil());
  module.def(
      "residual_norm_backward",
      [](const Target& target, const NormDescription& problem, Address upstream, Address update_gradient,
         Address residual_gradient, Address block_sums) {
        residual_norm_backward(cpu_of(target), make_problem(problem), pointer<float>(upstream),
                               pointer<void>(update_gradient), pointer<float>(residual_gradient),
                               pointer<float>(block_sums));
      },
      WithoutGil());
}
