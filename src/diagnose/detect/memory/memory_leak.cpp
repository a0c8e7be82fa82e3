#include "diagnose/account/owners.h"
#include "diagnose/detect/common_facts.h"
#include "diagnose/detect/detector.h"
#include "diagnose/window/state.h"

namespace gpuwhy::diagnose {
namespace {

constexpr double kLeakThatFilled = 120;  // seconds; enough if the memory has become full
constexpr double kFilled = 0.03;         // free
constexpr double kLeak = 600;            // caching allocators settle within minutes
constexpr double kLeakSuspicion = 25;
constexpr double kLeakBytes = 32 * kMiB;  // allocators grow in blocks of 2 and 20 MiB
constexpr double kUrgentLeak = 3600;      // until memory is full
constexpr double kHarmlessLeak = 14 * 86400;

constexpr int kParts = 8;
constexpr size_t kMostFloors = 256;

// The least memory in use over a stretch of work.
struct Floor {
  Time start;
  Time end;
  double bytes;
};

struct Growth {
  Time start;
  Time end;
  double bytes = 0;
  double bytes_per_second = 0;
  int rising_parts = 0;

  double seconds() const { return to_seconds(end - start); }
};

// A caching allocator climbs in steps that get smaller and stop. A leak is still going at the end, at much the same
// rate.
std::optional<Growth> steady_growth(std::span<const Floor> floors) {
  if (floors.size() < kParts) return std::nullopt;
  std::array<double, kParts> lowest{};
  for (size_t part = 0; part < kParts; ++part) {
    const size_t first = part * floors.size() / kParts;
    lowest[part] =
        std::ranges::min(floors.subspan(first, (part + 1) * floors.size() / kParts - first), {}, &Floor::bytes).bytes;
  }
  Growth growth{floors.front().start, floors.back().end, lowest.back() - lowest.front()};
  for (size_t part = 1; part < kParts; ++part) {
    const double step = lowest[part] - lowest[part - 1];
    if (step < 0 || step > growth.bytes / 2) return std::nullopt;
    if (step > 0) ++growth.rising_parts;
  }
  const double late = lowest[kParts - 1] - lowest[kParts - 4];
  if (growth.bytes < kLeakBytes || growth.rising_parts < kParts - 3 || late < growth.bytes / 4 ||
      lowest[kParts - 1] == lowest[kParts - 3])
    return std::nullopt;
  growth.bytes_per_second = growth.bytes / (growth.seconds() * (kParts - 1) / kParts);
  return growth;
}

class MemoryLeakDetector final : public Detector {
 public:
  void observe(const GpuWindow& window, const Window& /*all*/) override {
    // Loading a model is growth too, but not during work.
    if (!window.work_pattern.worked) return;
    const bool by_process = !window.processes.empty() && window.processes.front().memory_bytes;
    const auto bytes = by_process ? window.processes.front().memory_bytes : window.metrics.min(Metric::MemoryUsed);
    if (!bytes) return;
    const std::string_view holder = by_process ? std::string_view(window.processes.front().client->id) : "";
    if (holder != holder_ || (!floors_.empty() && *bytes < floors_.back().bytes / 2)) start_over(holder);
    if (windows_in_floor_++ % windows_per_floor_ == 0) {
      if (floors_.size() == kMostFloors) halve_floors();
      floors_.push_back({window.start, window.end, *bytes});
      windows_in_floor_ = 1;
    }
    floors_.back() = {floors_.back().start, window.end, std::min(floors_.back().bytes, *bytes)};
    latest_ = window;
  }

  bool reads_summaries() const override { return true; }

  void report(const GpuRun& /*gpu*/, const Run& /*run*/, Findings& findings) const override {
    if (auto current = leak(); current && (!current->suspected || !earlier_)) {
      findings.push_back(std::move(*current));
    } else if (earlier_) {
      findings.push_back(*earlier_);
    }
  }

 private:
  void start_over(std::string_view holder) {
    if (auto ended = leak(); ended && !ended->suspected) earlier_ = std::move(ended);
    holder_ = holder;
    floors_.clear();
    windows_per_floor_ = 1;
    windows_in_floor_ = 0;
  }

  void halve_floors() {
    for (size_t i = 0; i < kMostFloors / 2; ++i) {
      floors_[i] = {floors_[2 * i].start, floors_[2 * i + 1].end,
                    std::min(floors_[2 * i].bytes, floors_[2 * i + 1].bytes)};
    }
    floors_.resize(kMostFloors / 2);
    windows_per_floor_ *= 2;
  }

  // Over the whole of the process's work, or else ever later parts of it: warm-up comes first, and a leak may start
  // late.
  std::optional<Finding> leak() const {
    for (size_t count = floors_.size(); count >= kParts; count = count * 3 / 4) {
      const auto growth = steady_growth(std::span(floors_).last(count));
      if (!growth) continue;
      const bool has_filled_it = below(ratio(free_memory(latest_), latest_.metrics.max(Metric::MemoryTotal)), kFilled);
      if (growth->seconds() >= (has_filled_it ? kLeakThatFilled : kLeak - 5)) return describe(*growth, false);
      if (growth->seconds() >= kLeakSuspicion && growth->rising_parts == kParts - 1 && count * 2 >= floors_.size())
        return describe(*growth, true);
    }
    return std::nullopt;
  }

  Finding describe(const Growth& growth, bool suspected) const {
    const auto until_full = ratio(free_memory(latest_), growth.bytes_per_second);
    const Severity severity = suspected || at_least(until_full, kHarmlessLeak) ? Severity::Info
                              : below(until_full, kUrgentLeak)                 ? Severity::Critical
                                                                               : Severity::Warning;
    // The driver cannot tell a leak from fragmentation, so this is never certain.
    Finding finding = finding_about(latest_, FindingId::MemoryLeak, severity,
                                    suspected || holder_.empty() ? Confidence::Low : Confidence::Medium);
    finding.suspected = suspected;
    finding.start = growth.start;
    finding.facts = {{Fact::GrowthRate, growth.bytes_per_second},
                     {Fact::Growth, growth.bytes},
                     {Fact::Seconds, growth.seconds()},
                     {Fact::UntilFull, until_full},
                     {Fact::HasProcessList, latest_.metrics.has(Metric::ProcessCount)}};
    if (!holder_.empty()) {
      add_process_facts(finding.facts, latest_.processes.front().described());
      finding.facts.set(Fact::IsProcessVisible, latest_.processes.front().process != nullptr);
    }
    return finding;
  }

  std::string holder_;  // a client's id; empty where only the GPU's total is known
  std::vector<Floor> floors_;
  int64_t windows_per_floor_ = 1;
  int64_t windows_in_floor_ = 0;
  GpuWindow latest_;
  std::optional<Finding> earlier_;  // of a process that has gone
};

}  // namespace

template <>
Detectors detectors_of<FindingId::MemoryLeak>() {
  return {.of_each_gpu = {make<MemoryLeakDetector>}};
}

}  // namespace gpuwhy::diagnose
