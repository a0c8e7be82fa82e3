#include "collect/kernel/kmsg.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/text.h"
#include "os/posix/descriptor.h"

namespace gpuwhy::collect {
namespace {

constexpr size_t kLongestRecord = 8192;
constexpr size_t kMostHistory = size_t{64} << 20;
// A storm is read over several ticks, so that it delays none.
constexpr size_t kMostPerTick = size_t{1} << 20;

// Other messages quote names that users choose, as of a program that crashed. Those must not drain a node.
bool is_from_a_gpu_driver(std::string_view message) {
  constexpr auto kStarts = std::to_array<std::string_view>(
      {"NVRM: ", "nvidia-nvswitch", "amdgpu", "[drm", "i915 ", "xe ", "nvidia 0", "AMD-Vi: ", "DMAR: "});
  const bool is_of_a_process = contains(message.substr(0, 32), "]: ");
  return !is_of_a_process &&
         std::ranges::any_of(kStarts, [&](std::string_view start) { return message.starts_with(start); });
}

}  // namespace

Result<Kmsg> Kmsg::open(const std::string& sysroot) {
  os::UniqueFd file(::open((sysroot + "/dev/kmsg").c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY));
  if (!file) return fail(Error{os::system_error_text()});
  return Kmsg(std::move(file));
}

std::vector<Fault> Kmsg::read_history(Time now) {
  std::vector<Fault> faults = since_fresh_start(read_faults(kMostHistory));
  // The log's clock, like this one, stands still while the machine sleeps.
  auto running = std::chrono::duration_cast<Duration>(std::chrono::steady_clock::now().time_since_epoch());
  for (const Fault& fault : faults) running = std::max(running, fault.time.time_since_epoch());
  for (Fault& fault : faults) fault.time = now - (running - fault.time.time_since_epoch()) - 1ms;
  return faults;
}

std::vector<Fault> Kmsg::read_news(Time now) {
  std::vector<Fault> faults = read_faults(kMostPerTick);
  for (Fault& fault : faults) fault.time = now;
  return faults;
}

std::vector<Fault> Kmsg::read_faults(size_t most_bytes) {
  std::array<char, kLongestRecord> chunk;
  for (size_t taken = 0; taken < most_bytes;) {
    const ssize_t size = read(file_.get(), chunk.data(), chunk.size());
    // EPIPE says that records were overwritten before we came to them; the next read goes on from the oldest.
    if (size == 0 || (size < 0 && errno != EPIPE && errno != EINTR)) break;
    taken += std::max<ssize_t>(size, 128);
    unfinished_.append(chunk.data(), std::max<ssize_t>(size, 0));
    const size_t whole = unfinished_.rfind('\n') + 1;
    for (const std::string_view line : split(std::string_view(unfinished_).substr(0, whole), '\n')) scan_record(line);
    unfinished_.erase(0, unfinished_.size() - whole > kLongestRecord ? std::string::npos : whole);
  }
  return scanner_.take();
}

void Kmsg::scan_record(std::string_view line) {
  const auto record = parse_kmsg_record(line);
  if (!record || !is_from_a_gpu_driver(record->message)) return;
  if (Fault* fault = scanner_.scan(record->message)) fault->time = Time{record->since_boot};
}

}  // namespace gpuwhy::collect
