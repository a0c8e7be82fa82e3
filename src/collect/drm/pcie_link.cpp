#include "collect/drm/pcie_link.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace gpuwhy::collect::drm {
namespace {

constexpr double kMostLanes = 32;

std::string above(const std::string& folder) { return folder.substr(0, folder.rfind('/')); }

bool is_bridge_of(const Card& card, const Sysfs& bridge) {
  const std::string vendor = bridge.text("vendor");
  // Vega's carry the ID of AMD's processors.
  return vendor == "0x" + card.vendor_id ||
         (vendor == "0x1022" && is_one_of(bridge.text("device"), {"0x1470", "0x1471", "0x14a0", "0x14a1"}));
}

// "16.0 GT/s PCIe", or "Unknown".
Measured generation_in(const Sysfs& port, std::string_view file) {
  const std::string text = port.text(file);
  std::string_view rest = text;
  return pcie_generation(take_number(rest).value_or(0));
}

Measured lanes_in(const Sysfs& port, std::string_view file) {
  const Measured lanes = if_positive(port.number(file));
  return lanes && *lanes > kMostLanes ? absent() : lanes;
}

Measured smaller(const Measured& one, const Measured& other) {
  return one && other ? Measured(std::min(*one, *other)) : absent();
}

PcieLink link_of(const std::string& folder, const Sysfs& device) {
  const Sysfs port = device.at(folder);
  const Sysfs slot = device.at(above(folder));
  return {generation_in(port, "current_link_speed"), lanes_in(port, "current_link_width"),
          smaller(generation_in(port, "max_link_speed"), generation_in(slot, "max_link_speed")),
          smaller(lanes_in(port, "max_link_width"), lanes_in(slot, "max_link_width"))};
}

}  // namespace

std::optional<PcieLink> link_of_switch(const Card& card, const Sysfs& device) {
  const std::string downstream = above(card.device);
  const std::string upstream = above(downstream);
  if (!is_bridge_of(card, device.at(downstream)) || !is_bridge_of(card, device.at(upstream)) ||
      !device.at(above(upstream)).has("vendor"))
    return std::nullopt;
  return link_of(upstream, device);
}

PcieLink link_of_gpu(const Card& card, const Sysfs& device) { return link_of(card.device, device); }

Measured pcie_generation(double gigatransfers) {
  constexpr std::array kRates{2.5, 5.0, 8.0, 16.0, 32.0, 64.0};
  const auto* found = std::ranges::find(kRates, gigatransfers);
  return found == kRates.end() ? absent() : Measured(static_cast<double>(found - kRates.begin() + 1));
}

void add_link(Observation& gpu, const PcieLink& link, Time time) {
  add(gpu, Metric::PcieGeneration, link.generation, time);
  add(gpu, Metric::PcieWidth, link.lanes, time);
  add(gpu, Metric::PcieGenerationMax, link.generation_max, time);
  add(gpu, Metric::PcieWidthMax, link.lanes_max, time);
}

}  // namespace gpuwhy::collect::drm
