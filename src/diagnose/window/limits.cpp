#include "diagnose/window/limits.h"

#include "base/text.h"
#include "model/gpu_models.h"

namespace gpuwhy::diagnose {
namespace {

constexpr double kCoolCore = 60;    // °C; no GPU slows down under 70
constexpr double kWarmMemory = 80;  // °C, for the hotspot too

// The maximum of these products is the end of a table, which none of them reaches: 3105 MHz on a card that runs at
// 2520.
constexpr double kDesktopShareOfMaximum = 0.8;
constexpr double kLaptopShareOfMaximum = 0.65;
constexpr double kHighestDataCentreClock = 2050e6;  // of those that are likely in a log with no names

// The lowest boost clock of NVIDIA's data-centre GPUs since Pascal's P100, which has 1328 MHz, is the V100 PCIe's.
constexpr double kUsualClock = 1380e6;

std::string_view product_of(const GpuWindow& window) { return window.gpu ? window.gpu->name : std::string_view(); }

double share_reached(std::string_view product, double maximum) {
  if (is_laptop_product(product)) return kLaptopShareOfMaximum;
  const bool is_desktop = product.empty() ? maximum > kHighestDataCentreClock : is_desktop_or_laptop_product(product);
  return is_desktop ? kDesktopShareOfMaximum : 1;
}

bool has_the_usual_clock(const GpuWindow& window) {
  return window.gpu && is_nvidia(*window.gpu) && !is_laptop_product(window.gpu->name) &&
         !contains_any(window.gpu->name,
                       {"Tesla K", "Tesla M", "Tesla P", "GRID", "Quadro", "Orin", "Tegra", "GeForce GT"});
}

}  // namespace

BoardSize board_size(const GpuWindow& window) {
  constexpr double kSmall = 150;  // watts
  constexpr double kMiddling = 350;
  const double full = full_power(window);
  if (full == 0) return BoardSize::Unknown;
  if (full <= kSmall) return BoardSize::Small;
  return full <= kMiddling || is_desktop_or_laptop_product(product_of(window)) ? BoardSize::Middling : BoardSize::Large;
}

double highest_share_of_a_spin(const GpuWindow& window) {
  const BoardSize size = board_size(window);
  return size == BoardSize::Small ? 0.70 : size == BoardSize::Middling ? 0.55 : 0.45;
}

bool is_too_cool_to_throttle(const GpuWindow& window) {
  return below(window.metrics.max(Metric::Temperature), kCoolCore) &&
         !at_least(
             larger(window.metrics.max(Metric::MemoryTemperature), window.metrics.max(Metric::HotspotTemperature)),
             kWarmMemory);
}

std::optional<FullClock> full_clock(const GpuWindow& window, std::optional<double> highest_seen) {
  using enum FullClock::Basis;
  if (!window.metrics.has(Metric::SmClock)) return std::nullopt;
  const std::string_view product = product_of(window);
  const double seen = larger(highest_seen, window.metrics.max(Metric::SmClock)).value_or(0);
  if (const auto maximum = window.metrics.max(Metric::SmClockMax); maximum > 0.0)
    return FullClock{std::max(*maximum, seen), Maximum, *maximum * share_reached(product, *maximum)};
  const GpuModel* model = product.empty() ? nullptr : find_gpu_model(product);
  const double rated = model != nullptr ? model->tensor_mhz.value_or(0) * 1e6 : 0;
  if (rated > seen) return FullClock{rated, Rated, rated};
  if (rated == 0 && seen < kUsualClock && has_the_usual_clock(window))
    return FullClock{kUsualClock, Usual, kUsualClock};
  // A cold card boosts above what it can hold.
  return FullClock{seen, HighestSeen,
                   rated > 0 ? rated : seen * (is_laptop_product(product) ? kDesktopShareOfMaximum : 1)};
}

std::optional<double> share_of_full_clock(const GpuWindow& window, std::optional<double> highest_seen) {
  const auto full = full_clock(window, highest_seen);
  return full ? ratio(window.mean(Metric::SmClock), full->reached) : std::nullopt;
}

}  // namespace gpuwhy::diagnose
