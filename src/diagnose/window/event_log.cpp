#include "diagnose/window/event_log.h"

#include <algorithm>

namespace gpuwhy::diagnose {
namespace {

constexpr size_t kMostGroups = 1024;
constexpr size_t kMostOfRanks = 65'536;
constexpr size_t kMostStatuses = 32;

bool repeats(const Event& event, const Event& earlier) {
  if (event.kind != earlier.kind || event.entity != earlier.entity) return false;
  return (event.kind != EventKind::Note && event.kind != EventKind::Baseline) || event.text == earlier.text;
}

}  // namespace

bool EventLog::keep_whole(const Event& event) {
  if (event.kind == EventKind::JobFailure) {
    if (failures_.size() < kMostOfRanks) failures_.push_back(std::make_shared<const Event>(event));
  } else if (event.kind == EventKind::CollectiveDump) {
    if (collective_dumps_.size() < kMostOfRanks) collective_dumps_.push_back(std::make_shared<const Event>(event));
  } else if (event.kind == EventKind::NcclStatus) {
    if (nccl_statuses_.size() == kMostStatuses) nccl_statuses_.erase(nccl_statuses_.begin());
    nccl_statuses_.push_back(std::make_shared<const Event>(event));
  } else {
    return false;
  }
  return true;
}

void EventLog::add(const Sample& sample) {
  ++samples_;
  faults_.add(sample);
  for (const Event& event : sample.events) {
    const bool is_fault = event.kind == EventKind::Xid || event.kind == EventKind::KernelFault;
    if (is_fault || event.kind == EventKind::JobPhase || keep_whole(event)) continue;
    auto group = std::ranges::find_if(groups_, [&](const EventGroup& known) { return repeats(event, known.first); });
    if (group == groups_.end()) {
      if (groups_.size() == kMostGroups) continue;
      group = groups_.insert(groups_.end(), {event});
    }
    group->before_latest = std::exchange(group->latest, event);
    ++group->count;
    if (group->last_sample == samples_) continue;
    group->seconds += to_seconds(sample.span);
    group->run = std::exchange(group->last_sample, samples_) + 1 == samples_ ? group->run + 1 : 1;
    group->longest_run = std::max(group->longest_run, group->run);
  }
}

std::string EventLog::others_on(std::string_view gpu_id, Time time) const {
  for (const EventGroup& group : groups_) {
    if (group.first.kind != EventKind::OthersOnGpu || group.first.entity != gpu_id) continue;
    return group.latest.time <= time          ? group.latest.text
           : group.before_latest.time <= time ? group.before_latest.text
                                              : "";
  }
  return "";
}

const Event* EventLog::baseline_of(Metric metric) const {
  const auto found =
      std::ranges::find_if(groups_, [&](const EventGroup& group) { return baseline_metric(group.first) == metric; });
  return found == groups_.end() ? nullptr : &found->first;
}

}  // namespace gpuwhy::diagnose
