#pragma once

#include <array>
#include <span>

#include "model/profile/stack.h"

namespace gpuwhy::inline model {

// Where a job's time went while its GPU was read. It is bounded, and merges as windows do. Copies are cheap.
class Profile {
 public:
  // What a process does before its first work and after its last is no cause of its gaps.
  enum class When : uint8_t { OutsideWork, DuringWork, SinceLastWork };

  struct Entry {
    StackPtr stack;
    ThreadRole role{};
    ThreadState state{};
    double seconds = 0;
    double paused_seconds = 0;        // those of them in readings with no work
    double partial_seconds = 0;       // in readings that were partly busy
    double partial_idle_seconds = 0;  // the same, each weighted by how idle its reading was
    double timed_seconds = 0;         // those of the partial ones whose time since a wait for the GPU is known
    double early_seconds = 0;         // those of them that came so soon after it that the GPU was probably still empty
    When when = When::OutsideWork;

    bool drives_the_gpu() const { return role == ThreadRole::Main || role == ThreadRole::GilHolder; }
  };

  static constexpr std::array kTimes{&Entry::seconds,         &Entry::paused_seconds,
                                     &Entry::partial_seconds, &Entry::partial_idle_seconds,
                                     &Entry::timed_seconds,   &Entry::early_seconds};

  struct Totals {
    StackAccess access = StackAccess::NotTried;  // the latest
    std::string python_version;
    double seconds = 0;   // of the main thread, or of the holder of the GIL in its place
    int checkpoints = 0;  // how many began
    int validations = 0;
    uint64_t first_process = 0;  // a hash of its id
    uint64_t last_process = 0;
    bool first_works = false;
  };

  static constexpr size_t kMostEntries = 512;

  Profile() = default;
  Profile(std::vector<Entry> entries, Totals totals);

  bool empty() const { return data_ == nullptr; }
  void merge(const Profile& later);

  // From each process's first work to its last; all of it if there was none.
  Profile during_work() const;

  // Beyond the bound, the smallest lose their inner frames, and then all of them. No time or activity is lost.
  std::span<const Entry> entries() const;
  const Totals& totals() const;

 private:
  struct Data {
    std::vector<Entry> entries;
    Totals totals;
  };

  std::shared_ptr<const Data> data_;
};

// One entry of a finding's `where`: a line of the user's code, and how much of the GPU's idle time it has.
struct HotSpot {
  FramePtr frame;  // null if the stacks could not be read there
  Activity activity{};
  ThreadRole role{};
  double share = 0;  // of all the time that the finding is about
  std::optional<int> rank;
};

using HotSpots = std::vector<HotSpot>;

}  // namespace gpuwhy::inline model
