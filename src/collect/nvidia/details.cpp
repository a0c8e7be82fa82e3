#include "collect/nvidia/details.h"

#include <cstring>
#include <map>

#include "base/text.h"

namespace gpuwhy::collect::nvml {
namespace {

template <size_t Size>
std::string terminated(const std::array<char, Size>& text) {
  return {text.data(), strnlen(text.data(), Size)};
}

void put(Details& details, std::string_view name, std::string text) {
  if (!text.empty()) details.emplace_back(name, std::move(text));
}

std::string on_or_off(const Measured& state) { return !state ? "" : *state != 0 ? "Enabled" : "Disabled"; }

void put_current_and_pending(Details& details, Handle& gpu, std::string_view name,
                             const decltype(Library::mig_mode)& function) {
  uint32_t current = 0;
  uint32_t pending = 0;
  if (gpu.call(function, &current, &pending) != kSuccess) return;
  put(details, sprint("{}.current", name), on_or_off(current));
  put(details, sprint("{}.pending", name), on_or_off(pending));
}

// In nvidia-smi's words.
void put_fitness(Details& details, Handle& gpu) {
  constexpr std::array kActions{"None", "Reset", "Reboot", "Drain P2P", "Drain and Reset", "Recover IMEX Domain"};
  constexpr std::array kFabricStates{"", "Not Started", "In Progress", "Completed"};
  std::array<FieldValue, 1> field{{{kRecoveryAction}}};
  gpu.read_fields(field);
  if (const Measured action = measured(field[0]); action && *action >= 0 && *action < kActions.size())
    put(details, "gpu_recovery_action", kActions[static_cast<size_t>(*action)]);
  FabricInfo fabric{};
  if (gpu.call(gpu.api.fabric, &fabric) != kSuccess || fabric.state >= kFabricStates.size()) return;
  put(details, "fabric.state", kFabricStates[fabric.state]);
  if (fabric.state + 1U == kFabricStates.size())
    put(details, "fabric.status",
        fabric.status == kSuccess ? "Success" : sprint("NVML error {}", static_cast<int>(fabric.status)));
}

std::string far_end(Handle& gpu, uint32_t link) {
  if (gpu.number(1, gpu.api.nvlink_remote_type, link) == static_cast<double>(kNvlinkToSwitch)) return "switch";
  PciInfo pci{};
  return gpu.call(gpu.api.nvlink_remote_pci, link, &pci) == kSuccess ? pci_address_in(pci) : "";
}

std::string nvlink_peers(Handle& gpu) {
  std::array<FieldValue, 1> count{{{kNvlinkCount}}};
  gpu.read_fields(count);
  std::vector<FieldValue> states;
  for (uint32_t link = 0; link < kMostNvlinks && link < measured(count[0]).value_or(0); ++link) {
    states.push_back({kNvlinkState, link});
  }
  if (!states.empty()) gpu.read_fields(states);
  std::map<std::string, int> links;
  for (const FieldValue& state : states) {
    if (measured(state) == 1.0) ++links[far_end(gpu, state.scope)];
  }
  std::vector<std::string> peers;
  for (const auto& [end, number] : links) {
    if (!end.empty()) peers.push_back(sprint("{}={}", end, number));
  }
  return join(peers, " ");
}

}  // namespace

std::string read_text(Handle& gpu, const decltype(Library::name)& function) {
  std::array<char, 128> text{};
  return gpu.call(function, text.data(), static_cast<uint32_t>(text.size())) == kSuccess ? terminated(text) : "";
}

std::string pci_address_in(const PciInfo& pci) { return normal_pci_address(terminated(pci.bus_id)); }

Details read_fixed_details(Handle& gpu) {
  Details details;
  put(details, "serial", read_text(gpu, gpu.api.serial));
  put(details, "vbios_version", read_text(gpu, gpu.api.vbios_version));
  int32_t major = 0;
  int32_t minor = 0;
  if (gpu.call(gpu.api.compute_capability, &major, &minor) == kSuccess)
    put(details, "compute_cap", sprint("{}.{}", major, minor));
  if (PciInfo pci{}; gpu.call(gpu.api.pci_info, &pci) == kSuccess) {
    put(details, "pci.device_id", sprint("0x{:08X}", pci.device_id));
    put(details, "pci.sub_device_id", sprint("0x{:08X}", pci.subsystem_id));
  }
  put(details, "nvlink_peers", nvlink_peers(gpu));
  return details;
}

Details read_modes(Handle& gpu) {
  constexpr std::array kComputeModes{"Default", "Exclusive_Thread", "Prohibited", "Exclusive_Process"};
  Details details;
  put(details, "persistence_mode", on_or_off(gpu.number(1, gpu.api.persistence_mode)));
  if (const Measured mode = gpu.number(1, gpu.api.compute_mode); mode && *mode < kComputeModes.size())
    put(details, "compute_mode", kComputeModes[static_cast<size_t>(*mode)]);
  put(details, "display_active", on_or_off(gpu.number(1, gpu.api.display_active)));
  put_current_and_pending(details, gpu, "mig.mode", gpu.api.mig_mode);
  put_current_and_pending(details, gpu, "ecc.mode", gpu.api.ecc_mode);
  put_fitness(details, gpu);
  return details;
}

}  // namespace gpuwhy::collect::nvml
