// arnlu._core. It does not link libtorch, so one build serves every version of torch.
#include <pybind11/pybind11.h>

void bind_alignment(pybind11::module_& module);
void bind_bias(pybind11::module_& module);
void bind_kernels(pybind11::module_& module);
void bind_noise(pybind11::module_& module);
void bind_values(pybind11::module_& module);
void bind_whisper(pybind11::module_& module);

PYBIND11_MODULE(_core, module) {
  bind_alignment(module);
  bind_bias(module);
  bind_kernels(module);
  bind_noise(module);
  bind_values(module);
  bind_whisper(module);
}
