#pragma once

#include <memory>
#include <string>

#include "model/source.h"
#include "store/history/retention.h"

namespace gpuwhy::app {

struct HistoryHealth {
  std::string problem;  // empty while it is being written
  double bytes = 0;
  uint64_t dropped_samples = 0;
};

// Keeps a stream of samples in a history folder. The disk is used only on threads of its own.
class HistoryKeeper {
 public:
  // Fails if the folder cannot be made, or another process keeps it.
  static Result<std::unique_ptr<HistoryKeeper>> open(const std::string& folder, store::Retention retention,
                                                     const SourceInfo& source);

  // Writes what is left.
  virtual ~HistoryKeeper() = default;

  virtual void add(const Sample& sample) = 0;
  virtual void set_retention(store::Retention retention) = 0;
  virtual HistoryHealth health() const = 0;
};

}  // namespace gpuwhy::app
