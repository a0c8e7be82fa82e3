#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "diagnose/baseline/workloads.h"
#include "os/background.h"

namespace gpuwhy::app {

// Keeps each workload's usual pace in a folder. The disk is used only on a thread of its own.
class BaselineKeeper final : public diagnose::BaselineStore {
 public:
  explicit BaselineKeeper(std::string folder);

  void set_stretch_length(Duration length) { stretch_length_ = length; }

  Duration stretch_length() const override { return stretch_length_; }
  void submit(diagnose::Stretch stretch) override;
  std::vector<diagnose::StretchWithBaseline> take_answers() override;

 private:
  Duration answer_the_waiting();
  std::vector<diagnose::Pace> read_and_learn(const diagnose::Stretch& stretch);

  std::string folder_;
  Duration stretch_length_{};
  bool told_of_failure_ = false;
  std::mutex mutex_;  // over the next two
  std::vector<diagnose::Stretch> waiting_;
  std::vector<diagnose::StretchWithBaseline> answers_;
  os::RepeatedWork work_;  // last, since it uses the rest
};

}  // namespace gpuwhy::app
