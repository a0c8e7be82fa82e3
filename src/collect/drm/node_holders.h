#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/time.h"

namespace gpuwhy::collect::drm {

struct OpenNode {
  int pid = 0;
  std::string fd;
  std::string node;  // "renderD128"
};

// Who holds the nodes of /dev/dri open. The search takes all of /proc, so it is rare. It follows links only, which
// wakes no GPU.
class NodeHolders {
 public:
  explicit NodeHolders(const std::string& sysroot) : proc_(sysroot + "/proc") {}

  // Searches if it is time to.
  void refresh(Time now);

  // Brings the next search forward: there is a sign of a new process.
  void hurry() { hurried_ = true; }
  bool is_hurried() const { return hurried_; }

  const std::string& proc() const { return proc_; }
  std::optional<Time> searched_at() const { return searched_at_; }

  // Of a descriptor that several processes share, the one that most likely uses it comes first.
  std::vector<OpenNode> of(const std::vector<std::string>& nodes) const;
  bool holds_kfd(int pid) const { return kfd_holders_.contains(pid); }

  // Whether every process of the machine could be looked at.
  bool sees_all() const { return sees_all_; }

  // Whether the PIDs here are not those that the kernel's own lists give.
  bool in_pid_namespace() const { return in_pid_namespace_; }

 private:
  void search_process(int pid);

  std::string proc_;
  std::optional<Time> searched_at_;
  bool hurried_ = false;
  std::vector<OpenNode> open_;
  std::set<int> kfd_holders_;
  std::set<int> brokers_;
  bool sees_all_ = false;
  bool in_pid_namespace_ = false;
};

}  // namespace gpuwhy::collect::drm
