#include "collect/host/cgroup_reader.h"

#include <algorithm>

#include "base/safe_text.h"
#include "base/text.h"
#include "collect/host/proc_text.h"
#include "model/stats.h"

namespace gpuwhy::collect {
namespace {

constexpr std::array kPressureMetrics{Metric::CgroupCpuPressure, Metric::CgroupIoPressure,
                                      Metric::CgroupMemoryPressure};
constexpr std::array kPressureFiles{"/cpu.pressure", "/io.pressure", "/memory.pressure"};

// v2 writes "max" for no quota, and v1 -1.
std::optional<double> quota_cores(const std::string& folder) {
  std::string text = os::read_file(folder + "/cpu.max").value_or("");
  if (text.empty())
    text = os::read_file(folder + "/cpu.cfs_quota_us").value_or("") + " " +
           os::read_file(folder + "/cpu.cfs_period_us").value_or("");
  const auto words = split_words(text);
  if (words.size() != 2) return std::nullopt;
  const auto cores = ratio(parse_number(words[0]), parse_number(words[1]));
  return cores > 0.0 ? cores : std::nullopt;
}

// The cgroup's folder and those above it. In a container the mount point may itself be the container's cgroup, and
// the path then names folders that are not there.
std::vector<std::string> folders_upward(const std::string& mount, std::string_view path) {
  std::vector<std::string> folders;
  for (; path.size() > 1 && path.starts_with('/') && !contains(path, "/.."); path = path.substr(0, path.rfind('/'))) {
    if (std::string folder = mount + std::string(path); os::path_exists(folder)) folders.push_back(std::move(folder));
  }
  folders.push_back(mount);
  return folders;
}

std::string tightest_quota(const std::vector<std::string>& folders) {
  std::string tightest;
  std::optional<double> fewest;
  for (const std::string& folder : folders) {
    const auto cores = quota_cores(folder);
    if (!cores || (fewest && *fewest <= *cores)) continue;
    fewest = cores;
    tightest = folder;
  }
  return tightest;
}

}  // namespace

std::optional<CgroupLocation> locate_cgroup(const std::string& sysroot, std::string_view membership) {
  const std::string base = sysroot + "/sys/fs/cgroup";
  std::optional<CgroupLocation> v1;
  std::optional<CgroupLocation> v2;
  for (const std::string_view line : split(membership, '\n')) {
    const auto parts = split(line, ':');
    if (parts.size() < 3) continue;
    const std::string_view path = line.substr(parts[0].size() + parts[1].size() + 2);  // it may hold colons itself
    const auto controllers = split(parts[1], ',');
    if (parts[1].empty()) {
      const auto folders = folders_upward(os::path_exists(base + "/unified") ? base + "/unified" : base, path);
      v2 = {std::string(path), tightest_quota(folders), folders.front()};
    } else if (std::ranges::find(controllers, "cpu") != controllers.end()) {
      const std::string joint = sprint("{}/{}", base, parts[1]);
      v1 = {std::string(path), tightest_quota(folders_upward(os::path_exists(joint) ? joint : base + "/cpu", path))};
    }
  }
  if (v1 && v2) v1->pressure_folder = v2->pressure_folder;
  return v1 ? v1 : v2;
}

CgroupReader::CgroupReader(const CgroupLocation& location, const std::string& host)
    : entity_(share({.kind = EntityKind::Cgroup,
                     .id = printable(location.id()),
                     .host = host,
                     .name = printable(location.path)})),
      quota_folder_(location.quota_folder),
      cpu_stat_(location.quota_folder + "/cpu.stat") {
  for (size_t i = 0; i < pressures_.size() && !location.pressure_folder.empty(); ++i) {
    pressures_[i] = KeptFile(location.pressure_folder + kPressureFiles[i]);
  }
}

void CgroupReader::read(Sample& sample, Time now) {
  Observation& cgroup = sample.observe(entity_);
  for (size_t i = 0; i < pressures_.size(); ++i)
    cgroup.add(kPressureMetrics[i], parse_pressure(pressures_[i].read().value_or("")), now);
  if (quota_folder_.empty()) return;
  const std::string stat = cpu_stat_.read().value_or("");
  cgroup.add(Metric::CgroupQuota, quota_cores(quota_folder_), now);
  cgroup.add(Metric::CgroupPeriods, number_after(stat, "nr_periods"), now);
  cgroup.add(Metric::CgroupThrottledPeriods, number_after(stat, "nr_throttled"), now);
  cgroup.add(Metric::CgroupThrottled,
             larger(ratio(number_after(stat, "throttled_usec"), 1e6), ratio(number_after(stat, "throttled_time"), 1e9)),
             now);
}

}  // namespace gpuwhy::collect
