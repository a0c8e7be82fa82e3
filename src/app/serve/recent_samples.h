#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <string>

#include "store/history/reader.h"

namespace gpuwhy::app {

// The newest samples, which history has not yet written; or a quarter of an hour of them, packed, where there is no
// history. Any thread may read them.
class RecentSamples {
 public:
  void add(Sample sample, bool history_has_it);

  // Those after `after`: from the history in `folder`, if that is not empty, and then from here.
  Result<std::unique_ptr<Source>> open(const std::string& folder, const SourceInfo& info, Time after,
                                       std::optional<Time> until, store::HistoryDetail detail) const;

 private:
  struct Packed {
    Time end;
    std::string frame;
  };

  mutable std::mutex mutex_;
  std::deque<Packed> packed_;
  std::deque<Sample> fresh_;
};

}  // namespace gpuwhy::app
