#include "diagnose/baseline/kernel_changes.h"

#include <map>

#include "diagnose/kernels/traced.h"

namespace gpuwhy::diagnose {
namespace {

using Kind = KernelChange::Kind;

constexpr double kLeastChange = 0.05;   // of a kernel's time; the clock alone moves it by a few percent
constexpr double kLeastEffect = 0.005;  // of all the kernels' time

using Changes = std::map<std::string, KernelChange>;

// The steps that are kept may be fewer than the trace has, so they are counted by their length.
std::optional<double> steps_in(const Run& run) {
  double all = 0;
  double in_steps = 0;
  double count = 0;
  for (const GpuRun& gpu : run.gpus) {
    const KernelTotals& trace = trace_of(gpu);
    all += trace.time.seconds();
    for (const TracedStep& step : trace.steps) in_steps += step.time.seconds();
    count += static_cast<double>(trace.steps.size());
  }
  return in_steps > 0 ? std::optional(count * all / in_steps) : std::nullopt;
}

// Returns the time of them all.
double add_side(Changes& changes, KernelChange::Side KernelChange::* side, const Run& run, double steps) {
  double all = 0;
  for (const KernelTime& time : kernels_by_name({&run.gpus.front(), run.gpus.size()})) {
    KernelChange::Side& own = changes.try_emplace(time.kernel->name, KernelChange{time.kernel}).first->second.*side;
    own.calls += static_cast<double>(time.calls) / steps;
    own.seconds += time.seconds / steps;
    all += time.seconds / steps;
  }
  return all;
}

std::optional<Kind> kind_of(const KernelChange& change, bool is_per_step) {
  if (change.before.calls == 0) return Kind::New;
  if (change.after.calls == 0) return Kind::Gone;
  const double each = ratio(change.after.seconds_each(), change.before.seconds_each()).value_or(1);
  if (std::abs(each - 1) >= kLeastChange) return each < 1 ? Kind::Faster : Kind::Slower;
  const double calls = change.after.calls / change.before.calls;
  if (!is_per_step || std::abs(calls - 1) < kLeastChange) return std::nullopt;
  return calls < 1 ? Kind::FewerCalls : Kind::MoreCalls;
}

}  // namespace

std::string_view name_of(KernelChange::Kind kind) {
  constexpr std::array kNames{"faster", "slower", "more-calls", "fewer-calls", "new", "gone"};
  return kNames[static_cast<size_t>(kind)];
}

std::optional<KernelChanges> compare_kernels(const Run& before, const Run& after) {
  const auto has_kernels = [](const GpuRun& gpu) { return !trace_of(gpu).kernels.empty(); };
  if (std::ranges::none_of(before.gpus, has_kernels) || std::ranges::none_of(after.gpus, has_kernels))
    return std::nullopt;
  const auto old_steps = steps_in(before);
  const auto new_steps = steps_in(after);
  KernelChanges found{.are_per_step = old_steps && new_steps};
  Changes changes;
  const double old_time =
      add_side(changes, &KernelChange::before, before, found.are_per_step ? old_steps.value_or(1) : 1);
  const double new_time =
      add_side(changes, &KernelChange::after, after, found.are_per_step ? new_steps.value_or(1) : 1);
  // As a share of the kernels' time. Without steps, the traces may hold any amount of work.
  const auto effect_of = [&](const KernelChange& change) {
    const auto& [kernel, kind, was, is] = change;
    if (found.are_per_step) return ratio(std::abs(is.seconds - was.seconds), std::max(old_time, new_time)).value_or(0);
    const double share = std::max(ratio(was.seconds, old_time).value_or(0), ratio(is.seconds, new_time).value_or(0));
    const auto [least, most] = std::minmax({was.seconds_each().value_or(0), is.seconds_each().value_or(0)});
    return share * (1 - ratio(least, most).value_or(1));
  };
  for (auto& [name, change] : changes) {
    const auto kind = kind_of(change, found.are_per_step);
    if (!kind || effect_of(change) < kLeastEffect) continue;
    change.kind = *kind;
    found.changes.push_back(std::move(change));
  }
  std::ranges::stable_sort(found.changes, std::greater{}, effect_of);
  return found;
}

}  // namespace gpuwhy::diagnose
