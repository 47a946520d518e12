// Tensors cross as addresses and sizes, from arnlu/ops/gateway.py alone.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "kernels/backends.h"

namespace py = pybind11;
using namespace arnlu::losses;

namespace {

using Address = std::uintptr_t;
using Matrix = std::tuple<Address, std::int64_t, std::int64_t>;  // data, stride, rows
// matrices, index, terms, dim, arity, dtype, saved, scale
using Description = std::tuple<std::vector<Matrix>, Address, std::int64_t, std::int64_t, int, int, Address, float>;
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

template <class Run>
void run_on(const Target& target, const Run& run) {
  const auto [device, simd, threads_or_stream] = target;
  if (device < 0) return run(Cpu{static_cast<Simd>(simd), static_cast<int>(threads_or_stream)});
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
      [](int simd, int threads, const std::array<Address, 4>& in, std::int64_t windows, int heads, int head_dim,
         bool first_only, int dtype, float rate, std::uint64_t seed, Address upstream,
         const std::vector<Address>& out) {
        const Cpu cpu{static_cast<Simd>(simd), threads};
        const auto [queries, keys, values, bounds] = in;
        const AttentionProblem problem{pointer<void>(queries),
                                       pointer<void>(keys),
                                       pointer<void>(values),
                                       pointer<std::int64_t>(bounds),
                                       windows,
                                       heads,
                                       head_dim,
                                       first_only,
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
      [](int simd, int dtype, Address input, Address output, std::int64_t size, float rate, std::uint64_t seed) {
        dropout(static_cast<Simd>(simd), static_cast<Dtype>(dtype), pointer<void>(input), pointer<void>(output), size,
                rate, seed);
      },
      WithoutGil());
}
