#pragma once

#include <span>
#include <string>
#include <unordered_map>

#include "ingest/nvidia_smi/csv/row_clock.h"
#include "ingest/nvidia_smi/csv/smi_columns.h"
#include "ingest/nvidia_smi/csv/smi_row.h"
#include "ingest/text/cell_memo.h"
#include "model/hardware/throttle.h"

namespace gpuwhy::ingest {

// Turns the cells of a line into a row, under one header.
class SmiRowParser {
 public:
  SmiRowParser(SmiColumns columns, TimestampParser& timestamps);

  // Into an empty row. The cells may have padding. The error says what is wrong with the line.
  Result<> parse(std::span<const std::string_view> cells, SmiRow& row);

  const SmiColumns& columns() const { return columns_; }

  // Some rows had more cells than there are columns, and were lined up by their timestamp.
  bool realigned() const { return realigned_; }

 private:
  struct ReadingColumn {
    size_t cell = 0;
    SmiColumn column;
    bool is_only_source = false;  // no earlier column can have given its metric
    double least = 0;             // that is possible
    double most = 0;
    // What followed the number in the last cell that was read the long way, and the scale that it meant.
    std::optional<std::string> ending;
    double scale = 1;
    std::unique_ptr<CellMemo<double>> memo;  // of values, for an only source
  };

  using Reasons = std::array<Reading, kThrottleReasons>;

  struct KnownGpu {
    EntityPtr entity;
    std::vector<std::string> cells;  // its identity cells, as last written
    EntityPtr failing;               // the same, with the error that it last answered
    KnownGpu* follower = nullptr;    // whose row came next, last time
  };

  static bool add_plain_reading(const ReadingColumn& reading, std::string_view cell, Observation& gpu);
  Result<std::span<const std::string_view>> align(std::span<const std::string_view> cells);
  Result<> identify(std::span<const std::string_view> cells);
  void note_errors(std::span<const std::string_view> cells, Observation& gpu);
  Result<EntityPtr> describe(std::span<const std::string_view> cells) const;
  Result<> add_unfamiliar(ReadingColumn& reading, std::string_view cell, Observation& gpu);
  static void follow_scale(ReadingColumn& reading, double number);
  Result<> add_reading(ReadingColumn& reading, std::string_view cell, Observation& gpu);

  SmiColumns columns_;
  RowClock clock_;
  std::vector<size_t> identity_columns_;
  std::vector<ReadingColumn> readings_;  // in order of preference
  std::unique_ptr<CellMemo<Reasons>> masks_;
  std::unordered_map<std::string, KnownGpu> gpus_;  // by their identity cells
  KnownGpu* gpu_ = nullptr;                         // of the latest row
  bool realigned_ = false;
  bool has_errors_ = false;  // in the row at hand
};

}  // namespace gpuwhy::ingest
