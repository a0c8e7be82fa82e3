#pragma once

#include <memory>
#include <optional>
#include <string>

#include "model/source.h"
#include "os/input.h"

namespace gpuwhy::store {

// Each falls back on the form that a segment has.
enum class HistoryDetail : uint8_t {
  Finest,
  Summaries,
  Usage,  // of a summary that is wholly within the range, only what `usage` adds up; at the range's ends, the finest
};

struct HistoryQuery {
  std::optional<Time> since;
  std::optional<Time> until;
  HistoryDetail detail = HistoryDetail::Finest;
  std::optional<os::Follow> follow;
  bool must_have_readings = false;
};

// The samples in the order in which they were written, each once, whatever the writer does meanwhile.
Result<std::unique_ptr<Source>> read_history(const std::string& folder, const HistoryQuery& query);

}  // namespace gpuwhy::store
