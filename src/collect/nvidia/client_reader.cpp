#include "collect/nvidia/client_reader.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/units.h"
#include "model/stats.h"
#include "os/clock.h"

namespace gpuwhy::collect::nvml {
namespace {

// A list takes about 4.5 ms. These keep eight GPUs' lists under 0.6% of the time, however their memory use changes.
constexpr Duration kListEvery = 20s;
constexpr Duration kListChangeWithin = 10s;
constexpr Duration kListAllEvery = 60s;  // MPS and graphics clients too
constexpr int kTimePerListingTime = 3000;
constexpr Duration kMostOverBudget = 40ms;  // so that a job that starts is seen at once
constexpr double kUnexplainedBytes = 4 * kMiB;
constexpr Duration kUtilizationEvery = 5s;  // the driver's ring holds 12 s
constexpr uint32_t kMostRecords = 1U << 16;

constexpr std::array kShareMetrics{Metric::ClientUtilization, Metric::ClientMemoryBusy, Metric::ClientEncoder,
                                   Metric::ClientDecoder};

using ListFunction = decltype(Library::compute_v3);

// Early R535 drivers made the _v3 record larger without a new name. They are known by what they export.
size_t v3_record_size(const Library& api) {
  const bool early_r535 =
      api.exports("nvmlDeviceGetConfComputeMemSizeInfo") && !api.exports("nvmlDeviceGetRunningProcessDetailList");
  return early_r535 ? kEarlyR535ProcessRecordSize : kProcessRecordSize;
}

// Lists can grow between the call that sizes them and the call that reads them.
template <typename Attempt>
Return with_room(uint32_t& count, const Attempt& attempt) {
  uint32_t room = 128;
  while (true) {
    count = room;
    const Return result = attempt();
    if (result != kInsufficientSize || room == kMostRecords) {
      count = std::min(count, room);
      return result;
    }
    room = std::min(std::max(std::min(count, kMostRecords), room) * 2, kMostRecords);
  }
}

tl::expected<std::vector<ProcessRecord>, Absence> read_list(Handle& gpu, const ListFunction& v3, const ListFunction& v2,
                                                            const ListFunction& v1) {
  const ListFunction& function = v3.address != nullptr ? v3 : v2.address != nullptr ? v2 : v1;
  const size_t stride = &function == &v3   ? v3_record_size(gpu.api)
                        : &function == &v2 ? kProcessRecordSize
                                           : kProcessRecordV1Size;
  std::vector<unsigned char> buffer;
  uint32_t count = 0;
  const Return result = with_room(count, [&] {
    buffer.assign(count * kEarlyR535ProcessRecordSize, 0);  // room for the largest, in case the test above is wrong
    return gpu.call(function, &count, buffer.data());
  });
  if (result != kSuccess) return absent(absence_for(result));
  std::vector<ProcessRecord> records(count);
  for (size_t i = 0; i < count; ++i) std::memcpy(&records[i], &buffer[i * stride], sizeof(ProcessRecord));
  return records;
}

// As nvidia-smi has it: "C" for compute, "M" for MPS and "G" for graphics, as in "C+G".
template <typename Lists>
std::string client_type(const Lists& lists, uint32_t pid) {
  const auto is_on = [&](size_t list) {
    return lists[list] && std::ranges::find(*lists[list], pid, &ProcessRecord::pid) != lists[list]->end();
  };
  if (is_on(1)) return "M+C";
  if (!is_on(0)) return "G";
  return is_on(2) ? "C+G" : "C";
}

}  // namespace

std::vector<Observation> ClientReader::read(Handle& gpu, Observation& gpu_observation, Time now) {
  const auto memory = gpu_observation.value(Metric::MemoryUsed);
  if (is_due(memory, now)) {
    const Duration began = os::uptime();
    list(gpu, *gpu_observation.entity, memory, now);
    over_budget_ = std::min(over_budget_ + (os::uptime() - began), kMostOverBudget + kListEvery / kTimePerListingTime);
    listed_at_ = now;
    memory_when_listed_ = memory;
  }
  if (!clients_.empty() && (use_each_tick_ || !utilization_at_ || now - *utilization_at_ >= kUtilizationEvery)) {
    read_utilization(gpu);
    utilization_at_ = now;
  }
  add(gpu_observation, Metric::ProcessCount,
      list_absence_ ? absent(*list_absence_) : Measured(static_cast<double>(clients_.size())), now);
  std::vector<Observation> observations;
  for (const auto& [pid, client] : clients_) {
    Observation& observation = observations.emplace_back(Observation{client.entity});
    add(observation, Metric::ClientMemory, client.memory, now);
    for (size_t i = 0; i < kShareMetrics.size(); ++i) {
      add(observation, kShareMetrics[i], client.utilization.map([&](const Shares& shares) { return shares[i]; }), now);
    }
  }
  return observations;
}

bool ClientReader::is_due(std::optional<double> memory, Time now) {
  over_budget_ =
      std::max<Duration>(over_budget_ - (now - std::exchange(budgeted_until_, now)) / kTimePerListingTime, 0s);
  if (each_tick_ || !listed_at_) return true;
  // Where memory use cannot be read, it may always have changed.
  if (!memory) return now - *listed_at_ >= kListChangeWithin;
  if (memory == memory_when_listed_) return now - *listed_at_ >= kListEvery;
  const bool took_all_lists = all_listed_at_ == *listed_at_;
  return over_budget_ < kMostOverBudget || now - *listed_at_ >= (took_all_lists ? kListEvery : kListChangeWithin);
}

// False, with nothing changed, unless these are the processes that were computing and they account for the change.
bool ClientReader::update_memory(const Records& computing, std::optional<double> memory) {
  const auto computes = [](const auto& entry) { return entry.second.entity->detail("type").starts_with('C'); };
  if (!computing || !memory || !memory_when_listed_ ||
      std::ssize(*computing) != std::ranges::count_if(clients_, computes))
    return false;
  double unexplained = *memory - *memory_when_listed_;
  for (const ProcessRecord& record : *computing) {
    const auto known = clients_.find(record.pid);
    if (known == clients_.end() || !computes(*known) || !known->second.memory || record.memory == kUnavailable)
      return false;
    unexplained -= static_cast<double>(record.memory) - *known->second.memory;
  }
  if (std::abs(unexplained) > kUnexplainedBytes) return false;
  for (const ProcessRecord& record : *computing) clients_[record.pid].memory = static_cast<double>(record.memory);
  return true;
}

void ClientReader::list(Handle& gpu, const Entity& gpu_entity, std::optional<double> memory, Time now) {
  const Library& api = gpu.api;
  Records computing = read_list(gpu, api.compute_v3, api.compute_v2, api.compute_v1);
  if (!each_tick_ && !list_absence_ && now - all_listed_at_ < kListAllEvery && update_memory(computing, memory)) return;
  all_listed_at_ = now;
  const std::array lists{std::move(computing), read_list(gpu, api.mps_v3, api.mps_v2, api.mps_v1),
                         read_list(gpu, api.graphics_v3, api.graphics_v2, api.graphics_v1)};
  list_absence_ = lists.front() ? std::nullopt : std::optional(lists.front().error());
  const auto before = std::exchange(clients_, {});
  for (const auto& records : lists) {
    for (const ProcessRecord& record : records.value_or(std::vector<ProcessRecord>{})) {
      // A process on two lists has the same memory on both.
      if (record.pid > INT32_MAX || clients_.contains(record.pid)) continue;
      Client& client = clients_[record.pid];
      client.entity = share({.kind = EntityKind::Client,
                             .id = sprint("{}/{}", gpu_entity.id, record.pid),
                             .host = gpu_entity.host,
                             .gpu = gpu_entity.id,
                             .graphics_only = &records == &lists.back(),
                             .pid = static_cast<int>(record.pid),
                             .details = {{"type", client_type(lists, record.pid)}}});
      client.memory =
          record.memory == kUnavailable ? absent(Absence::Unsupported) : Measured(static_cast<double>(record.memory));
      if (const auto known = before.find(record.pid); known != before.end())
        client.utilization = known->second.utilization;
    }
  }
}

void ClientReader::read_utilization(Handle& gpu) {
  std::vector<ProcessUtilization> samples;
  uint32_t count = 0;
  const Return result = with_room(count, [&] {
    samples.assign(count, {});
    return gpu.call(gpu.api.process_utilization, samples.data(), &count, last_seen_);
  });
  samples.resize(result == kSuccess ? count : 0);
  std::map<uint32_t, std::array<Stat, 4>> by_pid;
  for (const ProcessUtilization& sample : samples) {
    const std::array percents{sample.sm, sample.memory, sample.encoder, sample.decoder};
    for (size_t i = 0; i < percents.size() && std::ranges::max(percents) <= 100; ++i) {
      by_pid[sample.pid][i].merge(Stat::of(percents[i] / 100.0, 1));
    }
    last_seen_ = std::max(last_seen_, sample.timestamp);
  }
  // The driver leaves out idle processes. But some drivers give these PIDs from another namespace than those in the
  // lists, and then a missing PID says nothing.
  const bool pids_match = std::ranges::all_of(
      by_pid, [&](const auto& entry) { return entry.first == 0 || clients_.contains(entry.first); });
  // Under MPS the server may be charged with all its clients' work, which says nothing of any one process.
  const auto is_mps = [](const auto& entry) { return entry.second.entity->detail("type") == "M+C"; };
  const bool pooled = std::ranges::any_of(clients_, is_mps) && std::ranges::none_of(clients_, [&](const auto& entry) {
                        return is_mps(entry) && by_pid.contains(entry.first);
                      });
  for (auto& [pid, client] : clients_) {
    if (pooled) {
      client.utilization = absent(Absence::Unsupported);
    } else if (const auto found = by_pid.find(pid); found != by_pid.end()) {
      client.utilization = Shares{};
      std::ranges::transform(found->second, client.utilization->begin(), &Stat::mean);
    } else if (result == kSuccess && pids_match) {
      client.utilization = Shares{};
    } else {
      client.utilization = absent(result == kSuccess ? Absence::Stale : absence_for(result));
    }
  }
}

}  // namespace gpuwhy::collect::nvml
