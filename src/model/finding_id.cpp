#include "model/finding_id.h"

#include <algorithm>

#include "base/sprint.h"

namespace gpuwhy::inline model {
namespace {

using enum Evidence;
using enum Horizon;
using enum Severity;

// For findings that have already waited, or that cannot wait.
constexpr DefaultAlert kAtOnce;

// A trouble that shows only under load must outlast a checkpoint or an evaluation.
constexpr Duration kLoadPause = 3min;
constexpr DefaultAlert under_load_for(Duration lasting) { return {.lasting = lasting, .clear_after = kLoadPause}; }

constexpr auto kFindings = std::to_array<FindingInfo>({
#define FINDING(Id, Name, Family, ...) \
  {.id = FindingId::Id, .name = (Name), .family = FindingFamily::Family, __VA_ARGS__},
#define CAUSE(...)
#include "model/findings.def"
});

constexpr auto kCauses = std::to_array<CauseInfo>({
#define FINDING(...)
#define CAUSE(Of, Id, ...) {.id = Cause::Id, .finding = FindingId::Of, .name = __VA_ARGS__},
#include "model/findings.def"  // NOLINT(readability-duplicate-include)
});

const CauseInfo& row_of(Cause cause) { return kCauses.at(static_cast<size_t>(cause) - 1); }

}  // namespace

std::span<const FindingInfo> all_findings() { return kFindings; }

std::span<const CauseInfo> all_causes() { return kCauses; }

const FindingInfo& info(FindingId id) { return kFindings[static_cast<size_t>(id)]; }

Horizon horizon_of(FindingId id, Cause cause) {
  return cause == Cause::None ? info(id).horizon : row_of(cause).horizon.value_or(info(id).horizon);
}

FindingId finding_of(Cause cause) { return row_of(cause).finding; }

std::string_view name_of(FindingId id) { return info(id).name; }

std::string_view name_of(Cause cause) { return cause == Cause::None ? "" : row_of(cause).name; }

std::string_view name_of(Severity severity) {
  constexpr std::array kNames{"info", "warning", "critical"};
  return kNames[static_cast<size_t>(severity)];
}

std::string_view name_of(Confidence confidence) {
  constexpr std::array kNames{"low", "medium", "high"};
  return kNames[static_cast<size_t>(confidence)];
}

std::string full_name(FindingId id, Cause cause) {
  return sprint("{}{}{}", name_of(id), cause == Cause::None ? "" : "/", name_of(cause));
}

std::optional<FindingId> finding_named(std::string_view name) {
  const auto* row = std::ranges::find(kFindings, name, &FindingInfo::name);
  return row == kFindings.end() ? std::nullopt : std::optional(row->id);
}

Cause cause_named(FindingId finding, std::string_view name) {
  const auto* row =
      std::ranges::find_if(kCauses, [&](const CauseInfo& one) { return one.finding == finding && one.name == name; });
  return row == kCauses.end() ? Cause::None : row->id;
}

std::optional<Severity> severity_named(std::string_view name) {
  for (const Severity severity : kSeverities) {
    if (name_of(severity) == name) return severity;
  }
  return std::nullopt;
}

}  // namespace gpuwhy::inline model
