#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/finding.h"
#include "model/window.h"

// Long history keeps a sample a minute. Its readings are the means and peaks; what they cannot show is here.
namespace gpuwhy::inline model {

// The span of a reading that is only there to keep a gauge's lowest or highest value. It weighs nothing in a mean.
inline constexpr Duration kPeakSpan = 1us;

// A finding on one GPU, as it was made from the full detail. Its times and losses are those within its sample.
struct KeptFinding {
  FindingId id{};
  Cause cause = Cause::None;
  Severity severity = Severity::Info;
  Confidence confidence = Confidence::Low;
  JobKey job;
  std::vector<std::string> waiting_gpus;  // ids
  std::vector<std::string> odd_gpus;
  Time start;
  Time end;
  double seconds_lost = 0;
  double seconds_waited = 0;
  std::optional<double> speedup;
  Facts facts;  // none in history from before there were facts
  HotSpots where;
  std::optional<Wording> wording;
};

// Without the GPUs that waited for it, which only a whole run can look up.
Finding finding_from(const KeptFinding& kept, const EntityPtr& gpu, TimeBase time_base);

// Some of one GPU's time, with whose it was and where it went.
struct UsageShare {
  std::string party;  // "owner", "others", "nobody" or "unknown"
  EntityPtr who;      // of an owner: one of its processes, or else its allocation
  std::string cause;
  double seconds = 0;  // of a whole GPU
  std::optional<double> joules;
};

// Of one GPU or MIG instance.
struct Summary {
  // The numbers are stored in recordings.
  enum class Kind : uint8_t {
    Stretch = 0,    // its findings are parts of those of a few minutes, and are joined on reading
    Diagnosed = 1,  // each finding is whole, from all of a job's time, and there are no others to look for
    Scrapes = 2,    // only says that the readings are a metrics server's, and how many scrapes they are the means of
  };

  StateSeconds states{};
  WorkPattern work_pattern;
  uint64_t ticks = 0;
  uint64_t utilization_readings = 0;
  std::vector<KeptFinding> findings;
  std::vector<UsageShare> usage;  // of the stretches that ended in this sample, which may have begun before it
  Kind kind = Kind::Stretch;

  void merge(const Summary& later);
};

bool is_summary(const Sample& sample);

}  // namespace gpuwhy::inline model
