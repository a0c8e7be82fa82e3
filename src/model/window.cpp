#include "model/window.h"

#include <algorithm>
#include <numeric>

namespace gpuwhy::inline model {

std::string_view name_of(State state) {
  constexpr std::array kNames{"idle",         "held",           "waiting",      "spinning",
                              "launch-bound", "transfer-bound", "memory-bound", "compute-bound",
                              "codec-bound",  "busy",           "unknown"};
  static_assert(kNames.size() == static_cast<size_t>(State::Count));
  return kNames[static_cast<size_t>(state)];
}

void WorkPattern::merge(const WorkPattern& later) {
  seconds += later.seconds;
  Edge& edge = worked_clearly ? faint_tail : faint_lead;
  edge.seconds += later.faint_lead.seconds;
  edge.work_seconds += later.faint_lead.work_seconds;
  if (later.worked_clearly) {
    faint_tail = later.faint_tail;
    worked_clearly = true;
  }
  (worked ? tail : lead) += later.lead;
  if (!later.worked) return;
  const double joined = later.first_spell + (tail > 0 ? 0 : last_spell);
  if (gaps == 0 && tail == 0) first_spell = joined;
  last_spell = later.gaps == 0 ? joined : later.last_spell;
  longest_spell = std::max({longest_spell, joined, later.longest_spell});
  if (tail > 0) {
    ++gaps;
    gap_seconds += tail;
  }
  gaps += later.gaps;
  gap_seconds += later.gap_seconds;
  longest_gap = std::max({longest_gap, tail, later.longest_gap});
  partial += later.partial;
  tail = later.tail;
  worked = true;
}

void GpuWindow::merge(const GpuWindow& later) {
  if (later.empty()) return;
  if (empty()) start = later.start;
  if (gpu != later.gpu) gpu = later.gpu;
  end = later.end;
  seconds += later.seconds;
  ticks += later.ticks;
  health = std::max(health, later.health);
  summarized = summarized || later.summarized;
  averaged = averaged || later.averaged;
  scraped = scraped || later.scraped;
  metrics.merge(later.metrics);
  if (!later.host.empty()) host.merge(later.host);
  if (!later.profile.empty()) profile.merge(later.profile);
  if (!later.kernels.empty()) kernels.merge(later.kernels);
  work_pattern.merge(later.work_pattern);
  last_work = later.last_work;
  for (size_t i = 0; i < states.size(); ++i) states[i] += later.states[i];
  if (!later.processes.empty()) processes = later.processes;
  if (!later.allocations.empty()) allocations = later.allocations;
}

void GpuWindow::clear() {
  gpu.reset();
  seconds = 0;
  ticks = 0;
  health = Health::Ok;
  summarized = false;
  averaged = false;
  scraped = false;
  may_be_waiting = false;
  metrics.clear();
  if (!host.empty()) host.clear();
  if (!profile.empty()) profile = {};
  if (!kernels.empty()) kernels = {};
  work_pattern = {};
  last_work.reset();
  states = {};
  processes.clear();
  allocations.clear();
}

State GpuWindow::longest_state() const {
  State longest = State::Unknown;
  double most = 0;
  for (size_t i = 0; i < states.size(); ++i) {
    if (states[i] <= most) continue;
    most = states[i];
    longest = static_cast<State>(i);
  }
  return longest;
}

void GpuWindow::set_state(State state) {
  likely_state = state;
  states = {};
  states[static_cast<size_t>(state)] = std::max(seconds, 1e-9);  // a snapshot has a state too
}

double GpuWindow::share(State state) const {
  if (states[static_cast<size_t>(state)] == 0) return 0;
  const double total = std::accumulate(states.begin(), states.end(), 0.0);
  return total > 0 ? states[static_cast<size_t>(state)] / total : 0;
}

const JobKey& GpuWindow::job() const {
  static const JobKey none;
  // Where no process can be seen, a scheduler may have told.
  if (processes.empty() && allocations.size() == 1) return allocations.front()->job;
  if (processes.empty() || !processes.front().process || processes.front().client->graphics_only) return none;
  return processes.front().process->job;
}

void Window::index_by_host() {
  by_host.resize(gpus.size());
  std::iota(by_host.begin(), by_host.end(), 0);
  const auto host_at = [this](size_t position) -> const std::string& { return gpus[position].gpu->host; };
  // One machine's are sorted already, and a stable sort allocates.
  if (!std::ranges::is_sorted(by_host, {}, host_at)) std::ranges::stable_sort(by_host, {}, host_at);
}

std::span<const size_t> Window::positions_on(const std::string& host) const {
  const auto host_at = [this](size_t position) -> const std::string& { return gpus[position].gpu->host; };
  const auto found = std::ranges::equal_range(by_host, host, {}, host_at);
  return {found.begin(), found.end()};
}

}  // namespace gpuwhy::inline model
