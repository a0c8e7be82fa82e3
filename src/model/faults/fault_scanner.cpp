#include "model/faults/fault_scanner.h"

#include <algorithm>

#include "base/safe_text.h"
#include "base/text.h"
#include "model/faults/fault_catalogue.h"

namespace gpuwhy::inline model {
namespace {

constexpr size_t kLongestLine = 300;
// How many messages a driver may put between a fault and the line that completes it.
constexpr size_t kReach = 12;

std::string_view from(std::string_view text, std::string_view mark) {
  return text.substr(std::min(text.find(mark), text.size()));
}

std::optional<int64_t> number_after(std::string_view text, std::string_view mark) {
  text = from(text, mark);
  if (text.empty()) return std::nullopt;
  text = trim(text.substr(mark.size()));
  return parse_integer(text.substr(0, text.find_first_not_of("0123456789")));
}

// Up to where a process is named, since a process may call itself anything.
std::string_view drivers_own_words(std::string_view message) {
  for (const std::string_view mark : {"process ", "Process ", "comm ", ", in ", "flags="})
    message = message.substr(0, message.find(mark));
  return message;
}

bool counts_uncorrectable_errors(std::string_view message) {
  // "{1}socket: 0, die: 0, 2 new uncorrectable hardware errors detected in umc block"; totals repeat old errors.
  const size_t at = message.find(" uncorrectable hardware errors detected");
  if (at == std::string_view::npos) return contains(message, "uncorrectable hardware error(");
  std::string_view before = message.substr(0, at);
  if (before.ends_with(" new")) before.remove_suffix(4);
  const auto count = parse_integer(before.substr(before.find_last_not_of("0123456789") + 1));
  return count > 0 && !contains(message, "in total");
}

}  // namespace

Fault* FaultScanner::scan(std::string_view message) {
  ++messages_since_fault_;
  devices_.learn_from(message);
  if (contains_any(message, {"[IO_PAGE_FAULT ", "] Request device ["})) return scan_iommu(message);
  if (contains(message, "NVRM: ")) return scan_nvidia(from(message, "NVRM: "));
  if (contains_any(message, {"SXid (", "detected NVSwitch "})) return scan_switch(message);
  if (contains_any(message, {"amdgpu", "[drm:gfx_"})) return scan_amd(message);
  if (contains_any(message, {"i915 ", "xe 0"})) return scan_intel(message);
  return message.starts_with("Linux version ") ? add_fresh_start() : nullptr;
}

Fault* FaultScanner::add_fresh_start() {
  unfit_.clear();
  return add(FaultKind::FreshStart, "");
}

std::vector<Fault> FaultScanner::take() {
  std::erase_if(faults_, [&](const Fault& fault) {
    return fault.kind == FaultKind::Iommu && devices_.at(fault.address) == FaultDevice::Other;
  });
  for (Fault& fault : faults_) {
    if (fault.kind == FaultKind::Iommu) fault.code = static_cast<int64_t>(devices_.at(fault.address));
  }
  return std::exchange(faults_, {});
}

// AMD-Vi's page faults and Intel's DMA faults. Intel's faults of interrupt remapping are another matter.
Fault* FaultScanner::scan_iommu(std::string_view message) {
  const bool is_of_memory = contains_any(message, {"IO_PAGE_FAULT", "[DMA Read", "[DMA Write"});
  return is_of_memory && devices_.at(pci_address_within(message)) != FaultDevice::Other ? add(FaultKind::Iommu, message)
                                                                                        : nullptr;
}

Fault* FaultScanner::scan_nvidia(std::string_view message) {
  if (message.starts_with("NVRM: Xid (")) {
    const auto xid = number_after(message, "):");
    if (!xid) return nullptr;
    // "GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)"
    if (*xid == 154 && contains(message, "to 0x0 ")) return add(FaultKind::FreshStart, message);
    Fault* fault = add(FaultKind::Xid, message, *xid);
    if (needs_reset(meaning_of(*fault).remedy)) unfit_ = fault->address;
    return fault;
  }
  if (message.starts_with("NVRM: loading NVIDIA")) return add_fresh_start();
  if (contains(message, "The NVIDIA GPU ")) introduced_ = pci_address_within(message);
  if (contains(message, "fallen off the bus")) {
    if (!pci_address_within(message).empty() || introduced_.empty()) return add(FaultKind::OffBus, message);
    return add(FaultKind::OffBus, sprint("NVRM: The NVIDIA GPU {} has {}", std::exchange(introduced_, {}),
                                         from(message, "fallen off the bus")));
  }
  // Without the brackets, a status is only part of a condition that was checked.
  if (contains(message, "[NV_ERR_NO_MEMORY]")) return add(FaultKind::OutOfMemory, message);
  if (contains(message, "[NV_ERR_RESET_REQUIRED]")) {
    Fault* fault = add(FaultKind::ResetRequired, message);
    if (fault->address.empty()) fault->address = unfit_;
    return fault;
  }
  return contains(message, "RmInitAdapter failed") ? add(FaultKind::InitFailed, message) : nullptr;
}

Fault* FaultScanner::scan_switch(std::string_view message) {
  // The kernel's words, or Fabric Manager's.
  const bool from_kernel = contains(message, "SXid (");
  message = from(message, from_kernel ? "SXid (" : "detected NVSwitch ");
  const auto sxid = number_after(message, from_kernel ? "):" : "fatal error");
  if (!sxid) return nullptr;
  const bool only_details = contains_any(message, {", Severity ", ", Data {"});
  if (std::exchange(latest_sxid_, *sxid) == *sxid && only_details) return nullptr;
  return add(FaultKind::Sxid, message, *sxid);
}

Fault* FaultScanner::scan_amd(std::string_view message) {
  const std::string_view words = drivers_own_words(message);
  const std::string address = pci_address_within(message);
  if (contains(words, "ring ") && contains_any(words, {" timeout, signaled", " timeout, but soft"}))
    return add(FaultKind::RingTimeout, message);
  if (contains(words, "ring ") && words.ends_with(" timeout")) return add(FaultKind::RingTimeout, message);
  if (contains_any(words, {"page fault (", "GPU fault detected"})) return add(FaultKind::PageFault, message);
  if (contains(words, "Illegal ") && contains(words, "in command stream"))
    return add(FaultKind::IllegalCommand, message);
  if (contains(words, "MES") &&
      contains_any(words, {" failed to respon", " in unrecoverable state", " ring buffer is full"}))
    return add(FaultKind::SchedulerHang, message);
  if (contains(words, "GPU reset begin")) {
    give_address_to_latest(address);
    return add(FaultKind::Reset, message);
  }
  if (contains(words, "GPU reset(") && !address.empty())
    return add(contains(words, "succeeded") ? FaultKind::FreshStart : FaultKind::ResetFailed, message);
  if (contains_any(words, {"ASIC reset failed", "GPU Recovery Failed"})) return add(FaultKind::ResetFailed, message);
  if (contains(words, "device lost from bus")) return add(FaultKind::OffBus, message);
  if (counts_uncorrectable_errors(words)) return add(FaultKind::Uncorrectable, message);

  const auto process = process_named_in(message);
  if (process && !faults_.empty() && messages_since_fault_ <= kReach && !process_named_in(faults_.back().line) &&
      (faults_.back().kind == FaultKind::RingTimeout || faults_.back().kind == FaultKind::PageFault))
    faults_.back().line += sprint(", process {} pid {}", shortened(process->name, 40), process->pid);
  return nullptr;
}

Fault* FaultScanner::scan_intel(std::string_view message) {
  const std::string_view words = drivers_own_words(message);
  if (contains_any(words, {"GPU HANG: ", "Timedout job: "})) return add(FaultKind::EngineHang, message);
  if (contains_any(words, {"Failed to reset chip", "as wedged"})) return add(FaultKind::ResetFailed, message);
  return nullptr;
}

Fault* FaultScanner::add(FaultKind kind, std::string_view line, int64_t code) {
  messages_since_fault_ = 0;
  return &faults_.emplace_back(Fault{
      .kind = kind, .code = code, .line = shortened(trim(line), kLongestLine), .address = pci_address_within(line)});
}

// Older kernels name no GPU in a timeout, and do in the reset that follows.
void FaultScanner::give_address_to_latest(const std::string& address) {
  if (messages_since_fault_ > kReach) return;
  for (auto fault = faults_.rbegin(); fault != faults_.rend() && fault - faults_.rbegin() < 4; ++fault) {
    const bool leads_to_reset = fault->kind == FaultKind::RingTimeout || fault->kind == FaultKind::IllegalCommand ||
                                fault->kind == FaultKind::SchedulerHang;
    if (!leads_to_reset || contains(fault->line, "soft recovered")) return;
    if (fault->address.empty()) fault->address = address;
  }
}

std::optional<std::pair<std::string, std::string>> gpu_introduced_in(std::string_view message) {
  constexpr size_t kUuidLength = 40;
  const std::string_view uuid = from(from(message, "NVRM: GPU at "), "GPU-").substr(0, kUuidLength);
  if (uuid.size() != kUuidLength || uuid.find_first_not_of("0123456789abcdef-", 4) != std::string_view::npos)
    return std::nullopt;
  return std::pair(pci_address_within(message), std::string(uuid));
}

std::optional<KmsgRecord> parse_kmsg_record(std::string_view line) {
  if (line.empty() || !is_digit(line.front())) return std::nullopt;
  const size_t end = line.find(';');
  if (end == std::string_view::npos) return std::nullopt;
  const auto fields = split(line.substr(0, end), ',');
  if (fields.size() < 4 || !parse_integer(fields[0]) || !parse_integer(fields[1]) ||
      !is_one_of(fields[3], {"-", "c", "+"}))
    return std::nullopt;
  const auto microseconds = parse_integer(fields[2]);
  if (!microseconds || *microseconds < 0 || *microseconds > kLongestDuration.count() / 1024) return std::nullopt;
  return KmsgRecord{Duration{*microseconds}, line.substr(end + 1)};
}

}  // namespace gpuwhy::inline model
