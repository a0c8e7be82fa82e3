#pragma once

#include <map>
#include <set>
#include <string>

#include "diagnose/engine.h"
#include "model/summary.h"

namespace gpuwhy::diagnose {

struct StretchVerdict {
  EntityPtr gpu;
  Findings findings;              // those that need the full detail
  std::vector<UsageShare> usage;  // a MIG instance's is with its GPU
};

// Judges some minutes of samples, and says whose each GPU's time was and where it went. A GPU that changes hands is
// judged afresh from there, so that no job answers for the one before it.
class StretchJudge {
 public:
  explicit StretchJudge(TimeBase time_base, Windower::Sink also = {});
  StretchJudge(const StretchJudge&) = delete;
  StretchJudge& operator=(const StretchJudge&) = delete;

  void add(const Sample& sample) { engine_.add(sample); }
  void end_window() { engine_.end_window(); }

  // By GPU id. Call it once.
  std::map<std::string, StretchVerdict> finish();

 private:
  // One GPU or instance, since it last changed hands.
  struct Tenure {
    EntityPtr whole_gpu;
    std::set<std::string> first_owners;
    std::map<std::string, UsageShare> owners;  // with no cause yet
  };

  void observe(const Window& window);
  void settle(const std::string& id, const Diagnosis& diagnosis);

  Engine engine_;
  std::map<std::string, Tenure> tenures_;
  std::map<std::string, StretchVerdict> verdicts_;
};

}  // namespace gpuwhy::diagnose
