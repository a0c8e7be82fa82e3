#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ingest/nvidia_smi/csv/row_layout.h"
#include "ingest/round/log_timeline.h"
#include "ingest/round/roll_call.h"

namespace gpuwhy::ingest {

// Gathers a log's rows into samples, and notices when a GPU stops appearing.
class TickBuilder {
 public:
  TickBuilder(RowLayout layout, std::optional<Duration> interval) : layout_(std::move(layout)), timeline_(interval) {}

  // Returns the tick that this row has ended, if any.
  Result<std::optional<Sample>> add(LogRow&& row);

  // The last tick.
  std::optional<Sample> finish(std::string complaint);

  std::vector<std::string> notes() const;

 private:
  bool starts_new_tick(const LogRow& row) const;
  EntityPtr gpu_at_next_place(const Entity& description);
  Sample close_tick(const std::optional<Timestamp>& next, bool last);

  RowLayout layout_;
  LogTimeline timeline_;
  std::vector<Observation> rows_;
  std::optional<Timestamp> stamp_;
  std::optional<Timestamp> previous_row_time_;
  std::string complaint_;
  bool by_place_ = false;
  std::vector<EntityPtr> places_;
  RollCall roll_;
};

}  // namespace gpuwhy::ingest
