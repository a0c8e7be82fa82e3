#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/time.h"
#include "model/evidence.h"

// The types of findings.def. Only the names are stored, so the numbers may change.
namespace gpuwhy::inline model {

enum class FindingId : uint8_t {
#define FINDING(id, ...) id,
#define CAUSE(...)
#include "model/findings.def"
};

// Each belongs to one finding.
enum class Cause : uint8_t {
  None,
#define FINDING(...)
#define CAUSE(finding, id, ...) id,
#include "model/findings.def"  // NOLINT(readability-duplicate-include)
};

enum class Severity : uint8_t { Info, Warning, Critical };
enum class Confidence : uint8_t { Low, Medium, High };

inline constexpr std::array kSeverities{Severity::Info, Severity::Warning, Severity::Critical};

// Each has a folder in diagnose/detect/, and a file in view/wording/.
enum class FindingFamily : uint8_t {
  Job,         // its ranks wait for each other
  Gaps,        // the GPU waits for its own job
  Serving,     // requests wait at a model server
  Kernels,     // what limits a busy GPU; only one of these can be right
  Efficiency,  // it is busy, and could get more done
  Allocation,  // it is held, and not needed
  Clocks,      // the clock is held down; they all count the same lost clock
  Cooling,
  Memory,
  Health,
};

// How far back `top` and `serve` must look to find it.
enum class Horizon : uint8_t {
  Recent,      // the last minute
  WholeRun,    // longer than that
  SinceEvent,  // to the event that began it, however long ago
  Watch,       // only `serve` stays long enough
};

// The alert that a finding raises unless the configuration says otherwise. See AlertRule.
struct DefaultAlert {
  Duration lasting{};
  Severity least = Severity::Warning;
  Duration warm_up = 2min;
  Duration clear_after = 30s;
};

struct FindingInfo {
  FindingId id{};
  std::string_view name;
  FindingFamily family{};
  Horizon horizon = Horizon::Recent;
  Evidence needs = Evidence::None;     // it cannot be ruled out without all of these,
  Evidence stand_in = Evidence::None;  // or else this in place of all but utilization,
  Duration needs_time{};               // and readings for this long
  bool is_in_traces = false;           // a profiler's trace is enough by itself
  bool loses_idle_time = false;        // the GPU runs nothing in the seconds that it loses
  // From this severity on, it says all there is to say of its GPU. Below, the GPU's state is told beside it.
  std::optional<Severity> replaces_state_from = Severity::Info;
  bool is_hardware = false;  // a part is at fault, whatever the job
  std::optional<DefaultAlert> alert;
};

struct CauseInfo {
  Cause id{};
  FindingId finding{};
  std::string_view name;
  std::optional<Horizon> horizon;  // in place of the finding's
};

std::span<const FindingInfo> all_findings();
std::span<const CauseInfo> all_causes();

const FindingInfo& info(FindingId id);
Horizon horizon_of(FindingId id, Cause cause);

// `cause` must not be None.
FindingId finding_of(Cause cause);

std::string_view name_of(FindingId id);
std::string_view name_of(Cause cause);  // empty for None
std::string_view name_of(Severity severity);
std::string_view name_of(Confidence confidence);

// "input-starved/loader-cpu", or "hang"
std::string full_name(FindingId id, Cause cause);

std::optional<FindingId> finding_named(std::string_view name);
Cause cause_named(FindingId finding, std::string_view name);  // None if the finding has no such cause
std::optional<Severity> severity_named(std::string_view name);

inline Confidence lowered(Confidence confidence) {
  return confidence == Confidence::High ? Confidence::Medium : Confidence::Low;
}

}  // namespace gpuwhy::inline model
