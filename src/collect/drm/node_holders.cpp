#include "collect/drm/node_holders.h"

#include <algorithm>
#include <cerrno>
#include <tuple>

#include "base/text.h"
#include "os/file.h"

namespace gpuwhy::collect::drm {
namespace {

constexpr Duration kSearchEvery = 10s;
constexpr Duration kHurriedSearchEvery = 1900ms;
constexpr std::string_view kNodeFolder = "/dev/dri/";
constexpr std::string_view kFirstPidNamespace = "pid:[4026531836]";  // a constant of the kernel

}  // namespace

void NodeHolders::refresh(Time now) {
  if (searched_at_ && now - *searched_at_ < (hurried_ ? kHurriedSearchEvery : kSearchEvery)) return;
  searched_at_ = now;
  hurried_ = false;
  open_.clear();
  kfd_holders_.clear();
  brokers_.clear();
  // Only those who may look into any process can read init's link, so this also catches hidepid.
  const auto of_init = os::read_link(proc_ + "/1/ns/pid");
  const auto space = of_init ? of_init : os::read_link(proc_ + "/self/ns/pid");
  sees_all_ = of_init == kFirstPidNamespace;
  in_pid_namespace_ = space && *space != kFirstPidNamespace;
  for (const std::string& name : os::list_folder(proc_)) {
    if (const auto pid = parse_integer(name); pid && *pid > 0 && *pid <= INT32_MAX)
      search_process(static_cast<int>(*pid));
  }
  std::ranges::sort(open_, {}, [&](const OpenNode& open) { return std::tuple(brokers_.contains(open.pid), open.pid); });
}

void NodeHolders::search_process(int pid) {
  const std::string folder = sprint("{}/{}/fd/", proc_, pid);
  const size_t known = open_.size();
  errno = 0;
  const std::vector<std::string> descriptors = os::list_folder(folder);
  if (descriptors.empty() && errno == EACCES) sees_all_ = false;
  for (const std::string& fd : descriptors) {
    const auto target = os::read_link(folder + fd);
    if (!target && errno == EACCES) {
      sees_all_ = false;
      return;
    }
    if (target == "/dev/kfd") kfd_holders_.insert(pid);
    if (target && target->starts_with(kNodeFolder)) open_.push_back({pid, fd, target->substr(kNodeFolder.size())});
  }
  // logind opens the card for the compositor, and both it and init keep a copy.
  if (open_.size() > known && os::read_file(sprint("{}/{}/comm", proc_, pid)).value_or("").starts_with("systemd"))
    brokers_.insert(pid);
}

std::vector<OpenNode> NodeHolders::of(const std::vector<std::string>& nodes) const {
  std::vector<OpenNode> found;
  std::ranges::copy_if(open_, std::back_inserter(found),
                       [&](const OpenNode& open) { return std::ranges::find(nodes, open.node) != nodes.end(); });
  return found;
}

}  // namespace gpuwhy::collect::drm
