#include "model/kernels/occupancy.h"

#include <algorithm>
#include <array>

#include "model/gpu_models.h"

namespace gpuwhy::inline model {
namespace {

// What one SM can hold at a time.
struct SmLimits {
  int capability;
  uint32_t warps;
  uint32_t blocks;
  uint32_t shared_kib;
};

// From the table of compute capabilities in NVIDIA's CUDA programming guide.
constexpr auto kLimits = std::to_array<SmLimits>({{50, 64, 32, 64},
                                                  {52, 64, 32, 96},
                                                  {61, 64, 32, 96},
                                                  {60, 64, 32, 64},
                                                  {70, 64, 32, 96},
                                                  {72, 64, 32, 96},
                                                  {75, 32, 16, 64},
                                                  {80, 64, 32, 164},
                                                  {86, 48, 16, 100},
                                                  {87, 48, 16, 164},
                                                  {89, 48, 24, 100},
                                                  {90, 64, 32, 228},
                                                  {100, 64, 32, 228},
                                                  {103, 64, 32, 228},
                                                  {110, 48, 24, 228},
                                                  {120, 48, 24, 100},
                                                  {121, 48, 24, 100}});

constexpr uint32_t kWarp = 32;
constexpr uint32_t kRegisters = 65536;
constexpr uint32_t kRegisterUnit = 256;  // a warp is given a multiple of this

struct Product {
  std::string_view name;
  SmLayout sms;
};

constexpr auto kProducts = std::to_array<Product>({{"Tesla T4", {40, 75}},
                                                   {"Tesla V100-SXM2-16GB", {80, 70}},
                                                   {"Tesla V100-SXM2-32GB", {80, 70}},
                                                   {"Tesla V100-PCIE-16GB", {80, 70}},
                                                   {"Tesla V100-PCIE-32GB", {80, 70}},
                                                   {"A100-SXM4-40GB", {108, 80}},
                                                   {"A100-SXM4-80GB", {108, 80}},
                                                   {"A100-PCIE-40GB", {108, 80}},
                                                   {"A100 80GB PCIe", {108, 80}},
                                                   {"A30", {56, 80}},
                                                   {"A10", {72, 86}},
                                                   {"A10G", {80, 86}},
                                                   {"A40", {84, 86}},
                                                   {"RTX A6000", {84, 86}},
                                                   {"GeForce RTX 3090", {82, 86}},
                                                   {"L4", {58, 89}},
                                                   {"L20", {92, 89}},
                                                   {"L40", {142, 89}},
                                                   {"L40S", {142, 89}},
                                                   {"RTX 6000 Ada Generation", {142, 89}},
                                                   {"GeForce RTX 4090", {128, 89}},
                                                   {"H20", {78, 90}},
                                                   {"H100 PCIe", {114, 90}},
                                                   {"H100 80GB HBM3", {132, 90}},
                                                   {"H100 NVL", {132, 90}},
                                                   {"H200", {132, 90}},
                                                   {"GH200 480GB", {132, 90}},
                                                   {"B200", {148, 100}},
                                                   {"GeForce RTX 5090", {170, 120}}});

uint64_t rounded_up(uint64_t value, uint64_t unit) { return (value + unit - 1) / unit * unit; }

}  // namespace

SmLayout sm_layout_of(std::string_view product) {
  const auto* found =
      std::ranges::find_if(kProducts, [&](const Product& row) { return is_same_model(product, row.name); });
  return found == kProducts.end() ? SmLayout{} : found->sms;
}

std::optional<double> theoretical_occupancy(const LaunchShape& launch, const SmLayout& sms) {
  const auto* limits = std::ranges::find(kLimits, sms.capability, &SmLimits::capability);
  if (limits == kLimits.end() || launch.threads == 0 || launch.registers == 0) return std::nullopt;
  const uint64_t warps = rounded_up(launch.threads, kWarp) / kWarp;
  // The registers are divided among the SM's schedulers, and a warp takes all of its own from one.
  const uint64_t schedulers = sms.capability == 60 ? 2 : 4;
  const uint64_t warps_by_registers =
      kRegisters / schedulers / rounded_up(uint64_t{launch.registers} * kWarp, kRegisterUnit) * schedulers;
  // From Ampere on, the driver takes 1 KiB more for each block.
  const uint64_t shared = sms.capability >= 80 ? rounded_up(uint64_t{launch.shared_bytes} + 1024, 128)
                                               : rounded_up(launch.shared_bytes, 256);
  const uint64_t blocks = std::min<uint64_t>({limits->blocks, limits->warps / warps, warps_by_registers / warps,
                                              uint64_t{limits->shared_kib} * 1024 / std::max<uint64_t>(shared, 1)});
  if (blocks == 0) return std::nullopt;  // it could not have run
  return static_cast<double>(blocks * warps) / limits->warps;
}

std::optional<double> sm_coverage(const LaunchShape& launch, const SmLayout& sms) {
  if (sms.count <= 0 || launch.blocks == 0) return std::nullopt;
  return std::min(1.0, static_cast<double>(launch.blocks) / sms.count);
}

}  // namespace gpuwhy::inline model
