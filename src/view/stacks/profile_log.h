#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "diagnose/profile/idle_time.h"
#include "model/window.h"

namespace gpuwhy::view {

// Time by stack, in which alike stacks add up.
class StackTimes {
 public:
  void add(const diagnose::StackTime& time);
  std::vector<diagnose::StackTime> all() const;

 private:
  std::map<std::tuple<uint64_t, ThreadRole, ThreadState, Activity>, diagnose::StackTime> times_;
};

// One process over a whole source. Where it drives several GPUs, each second counts once, and is idle by their mean.
struct ProcessProfile {
  EntityPtr process;
  std::map<std::string, EntityPtr> gpus;  // by id; those that have worked for it, or until one has, all that it holds
  bool has_worked = false;
  Time last_seen;
  Profile profile;
  StackTimes earlier;  // taken out of `profile` before it would lose frames

  // The wait for batches goes to what the loader's workers did.
  std::vector<diagnose::StackTime> times() const;
};

// The engine keeps a profile for each GPU, whoever uses it. This keeps one for each process, so that jobs stay apart.
class ProfileLog {
 public:
  enum class Keep : uint8_t {
    Largest,     // memory does not grow with the source
    Everything,  // it grows with the number of distinct stacks
  };

  explicit ProfileLog(Keep keep = Keep::Largest) : keep_(keep) {}

  void add(const Window& window);

  // With those whose stacks could not be read.
  std::vector<const ProcessProfile*> processes() const;
  bool is_complete() const { return !forgot_; }

  // File names are as private as command lines. A process of no known user may be anyone's.
  bool has_stacks_of_others(std::string_view user) const;

 private:
  using HostAndId = std::pair<std::string, std::string>;

  void add_process(ProcessProfile& kept, std::vector<const GpuWindow*> gpus) const;
  void evict_the_least_idle(Time now);

  Keep keep_;
  std::map<HostAndId, ProcessProfile> processes_;
  bool forgot_ = false;
};

}  // namespace gpuwhy::view
