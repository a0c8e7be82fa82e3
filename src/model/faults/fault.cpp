#include "model/faults/fault.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "base/text.h"

namespace gpuwhy::inline model {
namespace {

constexpr auto kKindNames =
    std::to_array<std::string_view>({"xid", "sxid", "off-bus", "init-failed", "ring-timeout", "engine-hang",
                                     "page-fault", "illegal-command", "uncorrectable", "reset", "reset-failed",
                                     "reset-required", "scheduler-hang", "out-of-memory", "iommu", "fresh-start"});

// Removes "{open}...{close}" from the front, and gives what was between them.
std::string take_between(std::string_view& text, std::string_view open, std::string_view close) {
  const size_t end = text.starts_with(open) ? text.find(close) : std::string_view::npos;
  if (end == std::string_view::npos) return "";
  std::string inside(text.substr(open.size(), end - open.size()));
  text.remove_prefix(end + close.size());
  return inside;
}

bool is_hex(char c) { return is_digit(c) || (c >= 'a' && c <= 'f') || (c >= 'A' && c <= 'F'); }

std::optional<int> leading_pid(std::string_view text) {
  const auto pid = parse_integer(text.substr(0, text.find_first_not_of("0123456789")));
  return pid && *pid > 0 && *pid <= INT32_MAX ? std::optional(static_cast<int>(*pid)) : std::nullopt;
}

std::string_view after(std::string_view text, std::string_view mark) {
  const size_t at = text.find(mark);
  return at == std::string_view::npos ? std::string_view() : text.substr(at + mark.size());
}

}  // namespace

std::string vendor_of(const Fault& fault) {
  if (fault.kind == FaultKind::Iommu) {
    constexpr std::array kVendors{"", "nvidia", "amd", "intel"};
    return fault.code >= 0 && std::cmp_less(fault.code, kVendors.size()) ? kVendors[fault.code] : "";
  }
  if (fault.kind == FaultKind::Xid || fault.kind == FaultKind::Sxid || fault.line.starts_with("NVRM")) return "nvidia";
  return contains_any(fault.line, {"amdgpu", "[drm:gfx_"}) ? "amd" : "intel";
}

// The text is "[KIND ][@HOST ][{WRITTEN} ]LINE", and an Xid has no KIND.
Event event_of(const Fault& fault, std::string gpu_id) {
  const bool is_xid = fault.kind == FaultKind::Xid;
  std::string text = is_xid ? "" : sprint("{} ", kKindNames[static_cast<size_t>(fault.kind)]);
  if (!fault.host.empty()) text += sprint("@{} ", fault.host);
  if (!fault.written.empty()) text += sprint("{{{}}} ", fault.written);
  return {is_xid ? EventKind::Xid : EventKind::KernelFault, fault.time, std::move(gpu_id), fault.code,
          text + fault.line};
}

std::optional<Fault> fault_in(const Event& event) {
  if (event.kind != EventKind::Xid && event.kind != EventKind::KernelFault) return std::nullopt;
  Fault fault{.code = event.code, .time = event.time};
  std::string_view text = event.text;
  if (event.kind == EventKind::KernelFault) {
    const auto* name = std::ranges::find(kKindNames, take_between(text, "", " "));
    if (name == kKindNames.end()) return std::nullopt;  // from a later release
    fault.kind = static_cast<FaultKind>(name - kKindNames.begin());
  }
  fault.host = take_between(text, "@", " ");
  fault.written = take_between(text, "{", "} ");
  fault.line = text;
  fault.address = pci_address_within(text);
  return fault;
}

std::vector<Fault> since_fresh_start(std::vector<Fault> faults) {
  std::vector<Fault> standing;
  std::set<std::string> recovered;
  std::ranges::reverse(faults);
  for (Fault& fault : faults) {
    if (fault.kind == FaultKind::FreshStart) {
      if (fault.address.empty()) break;
      recovered.insert(fault.address);
    } else if (!recovered.contains(fault.address)) {
      standing.push_back(std::move(fault));
    }
  }
  std::ranges::reverse(standing);
  return standing;
}

std::string pci_address_within(std::string_view text) {
  for (size_t colon = text.find(':'); colon != std::string_view::npos; colon = text.find(':', colon + 1)) {
    const std::string_view rest = text.substr(colon);
    if (rest.size() < 6 || !is_hex(rest[1]) || !is_hex(rest[2]) || rest[3] != ':' || !is_hex(rest[4]) ||
        !is_hex(rest[5]))
      continue;
    size_t start = colon;
    while (start > 0 && is_hex(text[start - 1])) --start;
    if (colon - start < 4 || colon - start > 8) continue;
    const bool has_function = rest.size() > 7 && rest[6] == '.' && is_digit(rest[7]);
    return normal_pci_address(sprint("{}.{}", text.substr(start, colon + 6 - start), has_function ? rest[7] : '0'));
  }
  for (const std::string_view mark : {"Request device [", " device="}) {
    const std::string_view rest = after(text, mark).substr(0, 7);
    if (rest.size() == 7 && rest[2] == ':' && rest[5] == '.' && std::ranges::count_if(rest, is_hex) == 5)
      return normal_pci_address(sprint("0000:{}", rest));
  }
  return "";
}

std::optional<NamedProcess> process_named_in(std::string_view line) {
  // NVIDIA: "pid=812, name=python,"
  if (const auto pid = leading_pid(after(line, ", pid="))) {
    const std::string_view name = after(line, ", name=");
    return NamedProcess{*pid, name.starts_with('<') ? "" : std::string(name.substr(0, name.find(',')))};
  }
  // AMD: "process python pid 812 thread ..."
  std::string_view rest = after(line, "process ");
  if (rest.empty()) rest = after(line, "Process ");
  if (const auto pid = leading_pid(after(rest, " pid ")))
    return NamedProcess{*pid, std::string(rest.substr(0, rest.find(" pid ")))};
  // Intel: "in python [812]"
  rest = after(line, " in ");
  if (const auto pid = leading_pid(after(rest, " [")))
    return NamedProcess{*pid, std::string(rest.substr(0, rest.find(" [")))};
  return std::nullopt;
}

}  // namespace gpuwhy::inline model
