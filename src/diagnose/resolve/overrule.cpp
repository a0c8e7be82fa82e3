#include "diagnose/resolve/overrule.h"

#include "base/text.h"
#include "diagnose/thresholds.h"
#include "diagnose/window/state.h"

namespace gpuwhy::diagnose {
namespace {

enum class Reach : uint8_t { Gpu, Job, Peers };

struct Rule {
  std::string_view cause;
  Reach reach;
  std::string_view overruled;  // space separated
};

// A starved GPU looks small, and the peers that wait for it look launch-bound or unevenly loaded.
constexpr auto kRules = std::to_array<Rule>({
    {"hang", Reach::Job, "idle-held unused-gpu oversized straggler"},
    {"input-starved", Reach::Job, "launch-bound oversized straggler"},
    {"input-starved", Reach::Gpu, "idle-held unused-gpu"},
    {"host-bound", Reach::Job, "oversized straggler"},
    {"host-bound", Reach::Peers, "launch-bound"},
    {"straggler", Reach::Peers, "launch-bound transfer-bound"},
    {"unused-gpu", Reach::Gpu, "idle-held oversized"},
    {"thermal-throttling", Reach::Gpu, "running-hot clocks-limited"},
    {"hardware-slowdown", Reach::Gpu, "running-hot clocks-limited"},
    {"memory-leak", Reach::Gpu, "oversized"},
});

bool overrules(const Finding& cause, const Finding& other, const Run& run) {
  if (cause.gpus.empty() || other.gpus.empty() || cause.start > other.end || other.start > cause.end) return false;
  const std::string& gpu = other.gpus.front()->id;
  const bool same_gpu = cause.gpus.front()->id == gpu;
  for (const Rule& rule : kRules) {
    if (rule.cause != cause.id || !contains(rule.overruled, other.id)) continue;
    const bool same_job = (!cause.job.empty() && cause.job == other.job) || concerns(cause, gpu);
    const bool within_reach = rule.reach == Reach::Gpu ? same_gpu : same_job && (rule.reach == Reach::Job || !same_gpu);
    if (within_reach) return true;
  }
  if (!same_gpu) return false;
  if (cause.id == "cooling-degraded" && other.id == "running-hot") return !cause.suspected;
  if (cause.id == "idle-held" && other.id == "underused")
    return cause.end < other.end && cause.seconds_lost >= 0.8 * other.seconds_lost;
  // Tiny kernels keep the launching thread busy, and that is one cause, not two.
  if (cause.id == "launch-bound" && other.id == "host-bound")
    return cause.severity > Severity::Info && other.cause == "single-thread";
  if (other.id == "power-capped" && other.severity == Severity::Info)
    return is_one_of(cause.id, {"hardware-slowdown", "thermal-throttling", "sensor-stuck"});
  const bool rests_on_power =
      is_one_of(other.id, {"hang", "launch-bound", "memory-bound"}) && !has_activity_counters(run.find(gpu)->whole);
  return cause.id == "sensor-stuck" && rests_on_power;
}

// Loading and compiling leave gaps, and say nothing about the hours of work that follow.
bool is_only_the_start_up(const Finding& finding, const Run& run) {
  if (!is_about_gaps(finding)) return false;
  const auto& phases = run.find(finding.gpus.front()->id)->phases;
  const auto start_up = std::ranges::find(phases, PhaseKind::StartUp, &Phase::kind);
  if (start_up == phases.end()) return false;
  GpuWindow rest;
  std::for_each(start_up + 1, phases.end(), [&](const Phase& phase) { rest.merge(phase.window); });
  const auto work = work_span(rest);
  if (finding.id == "underused" && work &&
      work->idle_seconds() < std::min(threshold::kLossWorthTelling * work->seconds, threshold::kLongLoss))
    return true;
  return finding.end <= start_up->window.end + from_seconds(threshold::kShortestPhase);
}

}  // namespace

void drop_overruled(Findings& findings, const Run& run) {
  std::erase_if(findings, [&](const Finding& finding) { return is_only_the_start_up(finding, run); });
  const Findings all = findings;
  std::erase_if(findings, [&](const Finding& finding) {
    return std::ranges::any_of(all, [&](const Finding& cause) { return overrules(cause, finding, run); });
  });
}

}  // namespace gpuwhy::diagnose
