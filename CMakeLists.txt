cmake_minimum_required(VERSION 3.24)
project(arnlu LANGUAGES CXX)

set(ARNLU_CUDA "auto" CACHE STRING "Build the CUDA kernels: on, off, or auto (where nvcc is found)")
option(ARNLU_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(ARNLU_FUZZ "Build the aligner's libFuzzer target, and not the extension (needs clang)" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
include_directories(csrc)
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra>")
if(ARNLU_SANITIZE OR ARNLU_FUZZ)
  add_compile_options(-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(Threads REQUIRED)

# The aligner, the error simulator, the catalogues and biasing have no Python in them.
add_custom_command(
  OUTPUT unicode_table.cpp
  COMMAND Python::Interpreter ${PROJECT_SOURCE_DIR}/csrc/align/make_unicode_table.py unicode_table.cpp
  DEPENDS csrc/align/make_unicode_table.py)
add_custom_command(
  OUTPUT pinyin_table.cpp
  COMMAND Python::Interpreter ${PROJECT_SOURCE_DIR}/csrc/align/make_pinyin_table.py pinyin_table.cpp
  DEPENDS csrc/align/make_pinyin_table.py)
file(GLOB ALIGN_SOURCES CONFIGURE_DEPENDS csrc/align/*.cpp csrc/bias/*.cpp csrc/noise/*.cpp csrc/values/*.cpp)
add_library(align OBJECT ${ALIGN_SOURCES} pinyin_table.cpp unicode_table.cpp)

if(ARNLU_FUZZ)
  target_compile_options(align PUBLIC -fsanitize=fuzzer-no-link)
  add_executable(fuzz_align tests/native/fuzz_align.cpp)
  target_link_libraries(fuzz_align PRIVATE align -fsanitize=fuzzer)
  return()
endif()

find_package(pybind11 CONFIG REQUIRED)
file(GLOB MODULE_SOURCES CONFIGURE_DEPENDS csrc/bindings/*.cpp csrc/kernels/*.cpp csrc/whisper/*.cpp)
list(FILTER MODULE_SOURCES EXCLUDE REGEX "(whisper/kernels|kernels/product_tiles).cpp$")
pybind11_add_module(_core NO_EXTRAS ${MODULE_SOURCES})
target_link_libraries(_core PRIVATE align Threads::Threads ${CMAKE_DL_LIBS})
# Sums may be reordered, which is what vectorises them. NaN and infinity keep their meaning: this is not -ffast-math.
set_source_files_properties(csrc/kernels/cosine_cpu.cpp csrc/kernels/residual_norm_cpu.cpp PROPERTIES
  COMPILE_OPTIONS "-fassociative-math;-fno-signed-zeros;-fno-trapping-math;-fno-math-errno;-ffp-contract=fast")
set_source_files_properties(csrc/kernels/attention_cpu.cpp csrc/kernels/product_cpu.cpp PROPERTIES
  COMPILE_OPTIONS "-fno-trapping-math;-fno-math-errno;-ffp-contract=fast")

# The inner loops of Whisper and of training's products, once for each instruction set. Other processors use torch.
function(add_kernels name source)
  add_library(${name} OBJECT ${source})
  target_compile_definitions(${name} PRIVATE ARNLU_KERNELS=${name})
  target_compile_options(${name} PRIVATE -mavx2 -mfma -ffp-contract=fast -fno-math-errno ${ARGN})
  target_link_libraries(_core PRIVATE ${name})
endfunction()
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" IS_X86_64)
if(IS_X86_64)
  add_kernels(kAvx2Kernels csrc/whisper/kernels.cpp)
  add_kernels(kAvx512Kernels csrc/whisper/kernels.cpp -mavx512f -mavx512bw -mavx512vl -mavx512vnni)
  add_kernels(avx2_tiles csrc/kernels/product_tiles.cpp)
  add_kernels(avx512_tiles csrc/kernels/product_tiles.cpp -mavx512f -mavx512bw -mavx512vl -mavx512bf16)
endif()

include(CheckIPOSupported)
check_ipo_supported(RESULT HAS_LTO LANGUAGES CXX)
if(HAS_LTO AND NOT ARNLU_SANITIZE)
  set_target_properties(align PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)
  target_link_options(_core PRIVATE -flto=auto)
endif()

if(NOT ARNLU_CUDA MATCHES "^(auto|on|off)$")
  message(FATAL_ERROR "ARNLU_CUDA must be auto, on or off, not '${ARNLU_CUDA}'.")
endif()
if(NOT ARNLU_CUDA STREQUAL "off")
  include(CheckLanguage)
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER)
    # Machine code for Turing to Hopper, and PTX for whatever is newer.
    set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 86-real 89-real 90)
    enable_language(CUDA)
  endif()
  if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 11.8)
    target_sources(_core PRIVATE csrc/kernels/cosine_cuda.cu)
    # With the static runtime, the module imports on a machine that has no driver.
    set_target_properties(_core PROPERTIES CUDA_STANDARD 17 CUDA_RUNTIME_LIBRARY Static CUDA_ARCHITECTURES "${CMAKE_CUDA_ARCHITECTURES}")
    target_compile_definitions(_core PRIVATE ARNLU_CUDA="${CMAKE_CUDA_COMPILER_VERSION}")
  elseif(ARNLU_CUDA STREQUAL "on")
    message(FATAL_ERROR "ARNLU_CUDA=on needs a working nvcc, 11.8 or newer.")
  endif()
endif()
