#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

// How much of a GPU a kernel's launch can use.
namespace gpuwhy::inline model {

// A GPU's streaming multiprocessors. What is not known is 0.
struct SmLayout {
  int count = 0;
  int capability = 0;  // NVIDIA's compute capability: 86 for 8.6
};

// For the profilers that give only a product's name.
SmLayout sm_layout_of(std::string_view product);

struct LaunchShape {
  uint64_t blocks = 0;
  uint32_t shared_bytes = 0;  // for each block, static and dynamic
  uint16_t threads = 0;       // in each block
  uint16_t registers = 0;     // for each thread
};

// The share of an SM's warps that can be resident, given what each block needs. Nothing for an unknown GPU or shape.
std::optional<double> theoretical_occupancy(const LaunchShape& launch, const SmLayout& sms);

// The share of the SMs that get a block at all.
std::optional<double> sm_coverage(const LaunchShape& launch, const SmLayout& sms);

}  // namespace gpuwhy::inline model
