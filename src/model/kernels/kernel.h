#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

// What a GPU kernel's name says about it.
namespace gpuwhy::inline model {

enum class KernelClass : uint8_t {
  Matmul,
  Attention,
  Convolution,
  Elementwise,
  Normalization,
  Reduction,
  Collective,
  Other,
  Count
};

std::string_view name_of(KernelClass kernel_class);

// Of a matmul, a convolution or attention. It is Unknown wherever tensor cores would not help, as for a vector.
enum class Arithmetic : uint8_t { Unknown, TensorCores, Plain };

inline constexpr size_t kLongestKernelName = 2048;  // characters

// Its texts are printable.
struct Kernel {
  std::string full_name;  // as the profiler gave it

  // make_kernel() works these out.
  std::string name;  // without namespaces, parameters and most template arguments
  KernelClass kernel_class = KernelClass::Other;
  Arithmetic arithmetic = Arithmetic::Unknown;
  uint64_t hash = 0;
};

using KernelPtr = std::shared_ptr<const Kernel>;

KernelPtr make_kernel(std::string_view full_name);

// Stands for all the kernels of a class that are too small to be kept by name.
KernelPtr other_kernels(KernelClass kernel_class);

}  // namespace gpuwhy::inline model
