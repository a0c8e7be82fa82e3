#include "model/hardware/product_ids.h"

#include <array>
#include <utility>

namespace gpuwhy::inline model {
namespace {

// Containers seldom have pci.ids or amdgpu.ids, and distributions' copies lag.
constexpr auto kKnown = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"1002:738c", "AMD Instinct MI100"},
    {"1002:7408", "AMD Instinct MI250X"},
    {"1002:740c", "AMD Instinct MI250X / MI250"},
    {"1002:740f", "AMD Instinct MI210"},
    {"1002:74a0", "AMD Instinct MI300A"},
    {"1002:74a1", "AMD Instinct MI300X"},
    {"1002:74a5", "AMD Instinct MI325X"},
    {"1002:74b5", "AMD Instinct MI300X VF"},
    {"1002:75a0", "AMD Instinct MI350X"},
    {"1002:75a3", "AMD Instinct MI355X"},
    {"8086:0bd5", "Intel Data Center GPU Max 1550"},
    {"8086:0bda", "Intel Data Center GPU Max 1100"},
    {"8086:56a0", "Intel Arc A770"},
    {"8086:56a1", "Intel Arc A750"},
    {"8086:56a5", "Intel Arc A380"},
    {"8086:e20b", "Intel Arc B580"},
    {"8086:e20c", "Intel Arc B570"},
});

}  // namespace

std::string_view product_with_id(std::string_view pci_id) {
  for (const auto& [id, name] : kKnown) {
    if (id == pci_id) return name;
  }
  return {};
}

}  // namespace gpuwhy::inline model
