#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "diagnose/engine.h"

namespace gpuwhy::diagnose {

// What is wrong now, for a display that stays open for days. The engine judges a whole run, so this asks one that has
// seen only the last minute, and takes from the whole run the findings that need longer. A finding must last to be
// shown, and be gone for a while to be dropped, so that the list does not flicker.
class CurrentFindings {
 public:
  // With a `memory`, the whole run is the last one to two times that, so that weeks of other jobs do not dilute this
  // one. Faults are never forgotten.
  explicit CurrentFindings(TimeBase time_base, std::optional<Duration> memory = std::nullopt)
      : time_base_(time_base), memory_(memory), whole_(time_base) {}

  // Returns whether the findings were judged anew, which they are at most every `cadence`.
  bool add(const Sample& sample, Duration cadence = 1900ms);

  // The most severe first, and among equals the oldest.
  Findings shown() const;

  // Whether there has been time for a finding to show, so that none means something.
  bool has_watched_enough() const;

  Findings of_the_whole_run() { return whole_.finish().findings; }

 private:
  struct Recent {
    Engine engine;
    Time start;
    int ticks = 0;
  };

  struct Entry {
    Finding finding;
    Time first_seen;
    Time last_seen;
    bool shown = false;
  };

  struct GpuPast {
    Time gap_at;
    Time occupied_since;  // by any compute process
    Time occupied_at;
  };

  void feed_whole_engines(const Sample& sample);
  void follow_gpus(const Sample& sample);
  bool is_outdated(const Finding& finding, const Sample& sample) const;
  void feed_recent_engines(const Sample& sample);
  Findings present_findings(const Sample& sample) const;
  void judge(const Sample& sample);
  void show_the_confirmed(Time now);

  TimeBase time_base_;
  std::optional<Duration> memory_;
  Engine whole_;
  std::optional<Engine> next_whole_;
  Duration since_handover_{};
  std::unique_ptr<Recent> older_;  // the one that is asked; the younger takes over once it has seen enough
  std::unique_ptr<Recent> younger_;
  std::optional<Time> judged_at_;
  Duration watched_{};
  std::vector<Entry> entries_;
  std::map<std::string, GpuPast> gpus_;
};

// Whether one is the other, seen at another time.
bool is_same_trouble(const Finding& one, const Finding& other);

}  // namespace gpuwhy::diagnose
