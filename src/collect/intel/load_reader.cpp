#include "collect/intel/load_reader.h"

#include <algorithm>

#include "base/sprint.h"
#include "model/stats.h"

namespace gpuwhy::collect::intel {
namespace {

using namespace drm;

// If the parent stops asking (Ctrl-Z), polling stops too.
constexpr size_t kMostGathered = 3000;
// A GT stays awake for a moment after its work, and after our own reads.
constexpr double kAwakeWithoutWork = 0.10;
constexpr double kIdleTimeStep = 0.001;  // seconds
constexpr double kSurelyBusy = 0.90;
constexpr double kLeastWork = 0.02;
constexpr Duration kDoubt = 10s;
constexpr Duration kIdleUntilXeCountersClose = 5s;

constexpr auto kEngineMetrics = std::to_array<std::pair<Engine, Metric>>({{Engine::Render, Metric::RenderEngine},
                                                                          {Engine::Compute, Metric::ComputeEngine},
                                                                          {Engine::Copy, Metric::CopyEngine},
                                                                          {Engine::Video, Metric::VideoEngine}});

void add_engines(Observation& gpu, const PerEngine& busy, const PerEngine& capacity, Time now, Duration span) {
  gpu.add(Metric::Utilization, utilization_of(busy).value_or(0), now, span);
  for (const auto& [engine, metric] : kEngineMetrics) {
    const auto share = ratio(busy[engine].value_or(0), capacity[engine]);
    add(gpu, metric, share ? Measured(std::min(*share, 1.0)) : absent(), now, span);
  }
}

void add_no_engines(Observation& gpu, Absence why, Time now) {
  gpu.add_absent(Metric::Utilization, why, now);
  for (const auto& [engine, metric] : kEngineMetrics) gpu.add_absent(metric, why, now);
}

std::string about_hidden_load(const Entity& gpu) {
  return sprint(
      "{} is awake for longer than the visible processes can explain, so its utilization is left out at those times. "
      "Run gpuwhy on the host as root, or give it CAP_PERFMON.",
      gpu_label(gpu));
}

double all_work(const PerEngine& busy) {
  double sum = 0;
  for (const auto& [engine, metric] : kEngineMetrics) sum += busy[engine].value_or(0);
  return sum;
}

}  // namespace

void LoadReader::read(Observation& gpu, Sample& sample, const ClientTable& clients, const Measured& awake, Time now) {
  // xe's counters hold the GT awake while they are open, so they are used only when the clients do not add up.
  const bool is_xe = context_.card.driver == "xe";
  if (pmu_ && is_xe && now - worked_at_ >= kIdleUntilXeCountersClose) pause();
  if (pmu_) {
    if (!take_from_pmu(now)) add_no_engines(gathered_, Absence::Stale, now);
    std::ranges::move(std::exchange(gathered_.readings, {}), std::back_inserter(gpu.readings));
  } else {
    read_from_clients(gpu, clients, awake, now);
    const bool hidden = unexplained_ && !context_.holders.sees_all();
    if (!is_xe || hidden) open_pmu(now);
    if (hidden && !pmu_ && !std::exchange(noted_, true))
      sample.events.push_back({.time = sample.time, .entity = gpu.entity->id, .text = about_hidden_load(*gpu.entity)});
  }
  read_at_ = now;
}

bool LoadReader::poll(Time now) { return pmu_ && gathered_.readings.size() < kMostGathered && take_from_pmu(now); }

void LoadReader::pause() {
  pmu_.reset();
  gathered_.readings.clear();
  read_at_.reset();
  unexplained_ = false;
}

void LoadReader::open_pmu(Time now) {
  if (pmu_refused_) return;
  pmu_ = EnginePmu::open(context_.card, context_.device, context_.setup.sysroot);
  pmu_refused_ = !pmu_;
  worked_at_ = now;
  if (pmu_) pmu_->read(context_.setup.clock.now());
}

bool LoadReader::take_from_pmu(Time now) {
  if (!pmu_) return false;
  const auto reading = pmu_->read(now);
  if (!reading) return false;
  add_engines(gathered_, reading->first, pmu_->capacity(), now, reading->second);
  if (all_work(reading->first) >= kLeastWork) worked_at_ = now;
  return true;
}

void LoadReader::read_from_clients(Observation& gpu, const ClientTable& clients, const Measured& awake, Time now) {
  if (!read_at_) return add_no_engines(gpu, Absence::Stale, now);
  PerEngine busy;
  for (const auto& [pid, use] : clients.uses()) busy.add(use.busy);
  const double slack = kAwakeWithoutWork + kIdleTimeStep / std::max(to_seconds(now - *read_at_), kIdleTimeStep);
  const bool explained = at_least(utilization_of(busy), kSurelyBusy) || awake.value_or(1) - all_work(busy) <= slack;
  Absence why = explained ? Absence::None : why_unexplained(clients);
  unexplained_ = !explained;
  if (why == Absence::Denied) doubted_until_ = now + kDoubt;
  // With a hidden job's work left out and its pauses left in, the GPU would seem to be mostly idle.
  if (now < doubted_until_ && !at_least(utilization_of(busy), kSurelyBusy)) why = Absence::Denied;
  if (why == Absence::None) return add_engines(gpu, busy, clients.capacity(), now, now - *read_at_);
  add_no_engines(gpu, why, now);
}

// None if the sum stands even so: everyone was counted, and the GT is just awake with nothing to do.
Absence LoadReader::why_unexplained(const ClientTable& clients) {
  NodeHolders& holders = context_.holders;
  // It may be a process that has started since the last search.
  if (!unexplained_) holders.hurry();
  if (!holders.sees_all()) return Absence::Denied;
  if (holders.is_hurried() || !clients.is_steady()) return Absence::Stale;
  // Older kernels count no client's time.
  const bool counted = utilization_of(clients.capacity()) || holders.of(context_.card.nodes).empty();
  return counted ? Absence::None : Absence::Unsupported;
}

}  // namespace gpuwhy::collect::intel
