#include "model/gpu_models.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/sprint.h"
#include "base/text.h"

namespace gpuwhy::inline model {
namespace {

// name, tensor MHz, FP32, TF32, FP16, FP8, FP4, GB/s, watts
constexpr auto kModels = std::to_array<GpuModel>({
    {"Tesla T4", 1590, 8.1, {}, 65, {}, {}, 320, 70},
    {"Tesla V100-SXM2-16GB", 1530, 15.7, {}, 125, {}, {}, 900, 300},
    {"Tesla V100-SXM2-32GB", 1530, 15.7, {}, 125, {}, {}, 900, 300},
    {"Tesla V100-PCIE-16GB", 1380, 14, {}, 112, {}, {}, 900, 250},
    {"Tesla V100-PCIE-32GB", 1380, 14, {}, 112, {}, {}, 900, 250},
    {"NVIDIA A10", 1695, 31.2, 62.5, 125, {}, {}, 600, 150},
    {"NVIDIA A10G", 1710, 35, 35, 70, {}, {}, 600, 300},
    {"NVIDIA A30", 1440, 10.3, 82, 165, {}, {}, 933, 165},
    {"NVIDIA A40", 1740, 37.4, 74.8, 149.7, {}, {}, 696, 300},
    {"NVIDIA RTX A6000", 1800, 38.7, 77.4, 154.8, {}, {}, 768, 300},
    {"NVIDIA A100-SXM4-40GB", 1410, 19.5, 156, 312, {}, {}, 1555, 400},
    {"NVIDIA A100-SXM4-80GB", 1410, 19.5, 156, 312, {}, {}, 2039, 400},
    {"NVIDIA A100-PCIE-40GB", 1410, 19.5, 156, 312, {}, {}, 1555, 250},
    {"NVIDIA A100 80GB PCIe", 1410, 19.5, 156, 312, {}, {}, 1935, 300},
    {"NVIDIA L4", 2040, 30.3, 60, 121, 242, {}, 300, 72},
    {"NVIDIA L40", 2490, 90.5, 90.5, 181, 362, {}, 864, 300},
    {"NVIDIA L40S", 2520, 91.6, 183, 362, 733, {}, 864, 350},
    {"NVIDIA RTX 6000 Ada Generation", 2505, 91.1, 182.1, 364.2, 728.5, {}, 960, 300},
    {"NVIDIA H100 80GB HBM3", 1830, 66.9, 494.7, 989.4, 1978.9, {}, 3352, 700},
    {"NVIDIA H100 PCIe", 1620, 51.2, 378, 756, 1513, {}, 2039, 350},
    {"NVIDIA H100 NVL", 1545, 60, 417.5, 835.5, 1670.5, {}, 3900, 400},
    {"NVIDIA H200", 1830, 66.9, 494.7, 989.4, 1978.9, {}, 4800, 700},
    {"NVIDIA H200 NVL", 1545, 60, 417.5, 835.5, 1670.5, {}, 4800, 600},
    {"NVIDIA GH200 480GB", 1830, 66.9, 494.7, 989.4, 1978.9, {}, 4000, 700},
    {"NVIDIA GH200 120GB", 1830, 66.9, 494.7, 989.4, 1978.9, {}, 4000, 700},
    {"NVIDIA GH200 144G HBM3e", 1830, 66.9, 494.7, 989.4, 1978.9, {}, 4800, 900},
    {"NVIDIA B200", 1856, 75, 1125, 2250, 4500, 9000, 8000, 1000},
    {"NVIDIA GB200", 2008, 80, 1250, 2500, 5000, 10000, 8000, 1200},
    {"NVIDIA B300 SXM6 AC", 1856, 75, 1125, 2250, 4500, 13500, 8000, 1100},
    {"NVIDIA GB300", {}, 80, 1250, 2500, 5000, 15000, 8000, 1400},
    {"NVIDIA GeForce RTX 3090", 1695, 35.6, 35.6, 71, {}, {}, 936, 350},
    {"NVIDIA GeForce RTX 4090", 2520, 82.6, 82.6, 165.2, 330.3, {}, 1008, 450},
    {"NVIDIA GeForce RTX 5090", 2407, 104.8, 104.8, 209.5, 419, 1676, 1792, 575},
    {"NVIDIA RTX PRO 6000 Blackwell Workstation Edition", 2617, 126, 251.9, 503.8, 1007.6, 2015.2, 1792, 600},
    {"NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition", 2288, 110.1, 220, 440, 881, 1762, 1792, 300},
    {"NVIDIA RTX PRO 6000 Blackwell Server Edition", 2430, 117, 234, 468, 936, 1871, 1597, 600},
    {"AMD Instinct MI210", 1700, 22.6, {}, 181, {}, {}, 1638, 300},
    {"AMD Instinct MI250X", 1700, 23.9, {}, 191.5, {}, {}, 1638, 560},
    {"AMD Instinct MI250X / MI250", 1700, 23.9, {}, 191.5, {}, {}, 1638, 560},
    {"AMD Instinct MI300X", 2100, 163.4, 653.7, 1307.4, 2614.9, {}, 5300, 750},
    {"AMD Instinct MI325X", 2100, 163.4, 653.7, 1307.4, 2614.9, {}, 6000, 1000},
    {"AMD Instinct MI350X", 2200, 144.2, {}, 2306.9, 4613.7, 9227.5, 8000, 1000},
    {"AMD Instinct MI355X", 2400, 157.3, {}, 2516.6, 5033.2, 10066.3, 8000, 1400},
    {"AMD Radeon RX 7900 XTX", 2500, 61.4, {}, 122.9, {}, {}, 960, 355},
    {"Intel(R) Data Center GPU Max 1550", 1600, 52.4, 419, 839, {}, {}, 3277, 600},
    {"Intel(R) Arc(TM) A770 Graphics", 2400, 19.7, {}, 157.3, {}, {}, 560, 225},
    {"Intel(R) Arc(TM) B580 Graphics", 2850, 14.6, {}, 116.7, {}, {}, 456, 190},
});

// Products of which only the rated watts are known here.
constexpr auto kOtherRatings = std::to_array<std::pair<std::string_view, double>>({
    {"Tesla K80", 149},
    {"Tesla P4", 75},
    {"Tesla P40", 250},
    {"Tesla P100-PCIE-12GB", 250},
    {"Tesla P100-PCIE-16GB", 250},
    {"Tesla P100-SXM2-16GB", 300},
    {"Tesla V100S-PCIE-32GB", 250},
    {"A2", 60},
    {"L20", 350},
    {"A800-SXM4-80GB", 400},
    {"A800 80GB PCIe", 300},
    {"H800", 700},
    {"H800 PCIe", 350},
    {"H20", 500},
    {"TITAN Xp", 250},
    {"TITAN X (Pascal)", 250},
    {"TITAN V", 250},
    {"TITAN RTX", 280},
    {"Quadro RTX 4000", 125},
    {"Quadro RTX 5000", 230},
    {"Quadro RTX 6000", 260},
    {"Quadro RTX 8000", 260},
    {"RTX A2000", 70},
    {"RTX A2000 12GB", 70},
    {"RTX A4000", 140},
    {"RTX A4500", 200},
    {"RTX A5000", 230},
    {"RTX A5500", 230},
    {"RTX 2000 Ada Generation", 70},
    {"RTX 4000 SFF Ada Generation", 70},
    {"RTX 4000 Ada Generation", 130},
    {"RTX 4500 Ada Generation", 210},
    {"RTX 5000 Ada Generation", 250},
    {"GeForce GTX TITAN X", 250},
    {"GeForce GTX 1080 Ti", 250},
    {"GeForce RTX 2070 SUPER", 215},
    {"GeForce RTX 2080 SUPER", 250},
    {"GeForce RTX 2080 Ti", 250},
    {"GeForce RTX 3060", 170},
    {"GeForce RTX 3060 Ti", 200},
    {"GeForce RTX 3070", 220},
    {"GeForce RTX 3070 Ti", 290},
    {"GeForce RTX 3080", 320},
    {"GeForce RTX 3080 Ti", 350},
    {"GeForce RTX 3090 Ti", 450},
    {"GeForce RTX 4060", 115},
    {"GeForce RTX 4060 Ti", 160},
    {"GeForce RTX 4070", 200},
    {"GeForce RTX 4070 SUPER", 220},
    {"GeForce RTX 4070 Ti", 285},
    {"GeForce RTX 4070 Ti SUPER", 285},
    {"GeForce RTX 4080", 320},
    {"GeForce RTX 4080 SUPER", 320},
    {"GeForce RTX 4090 D", 425},
    {"GeForce RTX 5060", 145},
    {"GeForce RTX 5060 Ti", 180},
    {"GeForce RTX 5070", 250},
    {"GeForce RTX 5070 Ti", 300},
    {"GeForce RTX 5080", 360},
});

std::string plain_name(std::string_view name) {
  std::string lower = lowercase(trim(name));
  for (const char* mark : {"(r)", "(tm)", " graphics"}) lower = replaced(std::move(lower), mark, "");
  return lower.starts_with("nvidia ") ? lower.substr(7) : lower;
}

}  // namespace

bool is_same_model(std::string_view name, std::string_view other) { return plain_name(name) == plain_name(other); }

const GpuModel* find_gpu_model(std::string_view name) {
  static const auto kByName = [] {
    std::map<std::string, const GpuModel*> models;
    for (const GpuModel& model : kModels) models[plain_name(model.name)] = &model;
    return models;
  }();
  // It is asked for every window, and nearly always of the same product.
  thread_local std::pair<std::string, const GpuModel*> latest;
  if (name != latest.first) {
    const auto found = kByName.find(plain_name(name));
    latest = {std::string(name), found == kByName.end() ? nullptr : found->second};
  }
  return latest.second;
}

std::vector<const GpuModel*> gpu_models_like(std::string_view name) {
  const auto spaced = [](std::string_view any) { return replaced(plain_name(any), "-", " "); };
  const std::string wanted = spaced(name);
  std::vector<const GpuModel*> models;
  if (std::ranges::none_of(wanted, is_digit)) return models;
  for (const GpuModel& model : kModels) {
    const std::string full = sprint(" {} ", spaced(model.name));
    const auto is_in_it = [&](std::string_view word) { return contains(full, sprint(" {} ", word)); };
    if (std::ranges::all_of(split_words(wanted), is_in_it)) models.push_back(&model);
  }
  return models;
}

std::optional<double> rated_watts(std::string_view name) {
  static const auto kByName = [] {
    std::map<std::string, double> ratings;
    for (const auto& [product, watts] : kOtherRatings) ratings[plain_name(product)] = watts;
    return ratings;
  }();
  if (const GpuModel* model = find_gpu_model(name)) return model->watts;
  const auto found = name.empty() ? kByName.end() : kByName.find(plain_name(name));
  return found == kByName.end() ? std::nullopt : std::optional(found->second);
}

bool is_desktop_or_laptop_product(std::string_view name) {
  return contains_any(name, {"GeForce", "RTX", "GTX", "Quadro", "TITAN", "GB10", "Radeon", "Arc"});
}

bool is_laptop_product(std::string_view name) { return contains_any(name, {"Laptop", "with Max-Q", "Mobile"}); }

bool reports_memory_busy(std::string_view name) { return !name.ends_with("GB10"); }

}  // namespace gpuwhy::inline model
