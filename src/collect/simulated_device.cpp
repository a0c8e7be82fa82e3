#include "collect/simulated_device.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>

#include "base/safe_text.h"
#include "base/text.h"
#include "base/units.h"
#include "os/file.h"

namespace gpuwhy::collect {
namespace {

constexpr Duration kUtilizationPeriod = Duration{1s} / 6;  // the shortest over which a real driver averages
constexpr double kSimulatedMemoryBytes = 8 * kGiB;
constexpr double kSimulatedBytesInUse = 2 * kGiB;  // by all its processes together
constexpr Duration kLongestQueue = 1h;
constexpr Duration kLargestClockError = 1h;  // beyond this, TIME is from another clock, such as time.monotonic()
constexpr size_t kLongestWorkLine = 100;
constexpr int kMostReadsPerTick = 64;

}  // namespace

SimulatedDevice::SimulatedDevice(const std::string& path, const std::string& host, std::string sysroot)
    : file_(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)), sysroot_(std::move(sysroot)) {
  // Its own id, so that it is never merged with a real GPU 0 of this machine.
  gpu_ = share({.kind = EntityKind::Gpu,
                .id = host + "/simulated-gpu",
                .host = host,
                .name = "Simulated GPU",
                .index = 0,
                .vendor = std::string(kSimulatedVendor)});
}

void SimulatedDevice::read(Sample& sample, Time wall_time) {
  for (const std::string& line : new_lines()) {
    if (trim(line).empty() || queue_work(line, sample.time, wall_time)) continue;
    if (bad_lines_ == 0) first_bad_line_ = shortened(line, 60);
    ++bad_lines_;
  }
  std::erase_if(clients_,
                [&](const auto& client) { return !os::path_exists(sprint("{}/proc/{}", sysroot_, client.first)); });

  const auto processes = static_cast<double>(clients_.size());
  const double used = clients_.empty() ? 0 : kSimulatedBytesInUse;
  Observation& gpu = sample.observe(gpu_);
  add_utilization(gpu, sample);
  gpu.add(Metric::MemoryUsed, used, sample.time);
  gpu.add(Metric::MemoryFree, kSimulatedMemoryBytes - used, sample.time);
  gpu.add(Metric::MemoryTotal, kSimulatedMemoryBytes, sample.time);
  gpu.add(Metric::ProcessCount, processes, sample.time);
  for (const auto& [pid, client] : clients_)
    sample.observe(client).add(Metric::ClientMemory, used / processes, sample.time);
}

std::vector<std::string> SimulatedDevice::new_lines() {
  std::vector<std::string> lines;
  std::array<char, 16384> chunk;
  for (int i = 0; i < kMostReadsPerTick; ++i) {
    const ssize_t size = ::read(file_.get(), chunk.data(), chunk.size());
    if (size <= 0) break;
    for (const char c : std::string_view(chunk.data(), size)) {
      if (c == '\n') {
        lines.push_back(std::exchange(partial_line_, {}));
      } else if (partial_line_.size() <= kLongestWorkLine) {
        partial_line_ += c;
      }
    }
  }
  return lines;
}

// False, with nothing changed, for a bad line.
bool SimulatedDevice::queue_work(std::string_view line, Time now, Time wall_time) {
  const auto words = split_words(line);
  if (words.size() != 3 || line.size() > kLongestWorkLine) return false;
  const auto pid = parse_integer(words[0]);
  const auto queued_at = parse_number(words[1]);
  const auto seconds = parse_number(words[2]);
  if (!pid || *pid <= 0 || *pid > INT_MAX || !queued_at || !seconds || *seconds < 0) return false;
  const Duration age = wall_time - Time{from_seconds(*queued_at)};
  const Time queued = now - std::max<Duration>(age, 0s);
  const Time start = queue_.empty() ? queued : std::max(queued, queue_.back().end);
  const Time end = start + from_seconds(*seconds);
  if (std::chrono::abs(age) > kLargestClockError || end - now > kLongestQueue) return false;

  if (!queue_.empty() && queue_.back().end == start) {
    queue_.back().end = end;
  } else {
    queue_.push_back({start, end});
  }
  has_had_work_ = true;
  if (EntityPtr& client = clients_[static_cast<int>(*pid)]; !client) {
    client = share({.kind = EntityKind::Client,
                    .id = sprint("{}/{}", gpu_->id, *pid),
                    .host = gpu_->host,
                    .gpu = gpu_->id,
                    .pid = static_cast<int>(*pid)});
  }
  return true;
}

double SimulatedDevice::busy_share(Time from, Time to) const {
  Duration busy{};
  for (const Work& work : queue_) busy += std::max<Duration>(std::min(work.end, to) - std::max(work.start, from), 0s);
  return to_seconds(busy) / to_seconds(to - from);
}

void SimulatedDevice::add_utilization(Observation& gpu, const Sample& sample) {
  if (sample.span <= 0s) return;
  const Time start = sample.time - sample.span;
  const int64_t readings = std::max<int64_t>((sample.span + kUtilizationPeriod / 2) / kUtilizationPeriod, 1);
  for (int64_t i = 0; i < readings; ++i) {
    const Time from = start + sample.span * i / readings;
    const Time to = start + sample.span * (i + 1) / readings;
    gpu.add(Metric::Utilization, busy_share(from, to), to, to - from);
  }
  while (!queue_.empty() && queue_.front().end <= sample.time) queue_.pop_front();
}

std::vector<std::string> SimulatedDevice::notes() const {
  std::vector<std::string> notes;
  if (!has_had_work_) {
    notes.push_back(
        sprint("The job queued no work on the simulated GPU. Only a script that is written for it can, by appending "
               "to the file in {}. For any other job, leave out --simulate-gpu.",
               kSimulatedGpuVariable));
  }
  if (bad_lines_ > 0) {
    notes.push_back(
        sprint("The simulated GPU skipped {}. Each line must be PID UNIX_TIME SECONDS, and the queue holds at most {}. "
               "The first skipped line is '{}'.",
               counted(bad_lines_, "line"), human_duration(to_seconds(kLongestQueue)), first_bad_line_));
  }
  return notes;
}

}  // namespace gpuwhy::collect
