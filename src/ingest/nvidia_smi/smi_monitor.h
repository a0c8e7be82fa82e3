#pragma once

#include "ingest/nvidia_smi/smi_listing.h"
#include "ingest/round/time_of_day_clock.h"

// What dmon and pmon share: a header of names and one of units, which come again every screenful, and then rows that
// start with the GPU's index, or with the date and time under -o DT.
namespace gpuwhy::ingest {

struct MonitorColumn {
  std::string_view name;
  Metric metric{};
};

enum class SmiMonitor : uint8_t { Gpus, Processes };

// Whether it is either line of that monitor's header.
bool is_monitor_header(std::string_view line, SmiMonitor monitor);

class MonitorParser : public SmiListingParser {
 public:
  std::vector<std::string> notes() const override;

 protected:
  struct Row {
    int gpu = 0;
    std::optional<Timestamp> time;  // without a date, on the first day of 1970
    Observation values;
    std::string_view pid, type, command;
  };

  MonitorParser(SmiMonitor monitor, std::span<const MonitorColumn> known, const LogOptions& options)
      : monitor_(monitor), known_(known), timestamps_(options.date_order) {}

  // Whether the row is one of the monitor's.
  virtual Result<bool> take_row(Row& row) = 0;

  // Ends the round, if it has begun. `next` is the time of the row that follows it, if that has been read.
  void end_round(const std::optional<Timestamp>& next);

 private:
  struct Column {
    std::string name;
    std::optional<Metric> metric;
    bool is_percent = false;
  };

  Result<bool> take_line(const Line& line) final;
  void end_of_input() final;
  Result<bool> take_header(std::string_view text);
  Result<bool> take_values(const Line& line);
  Result<std::optional<Timestamp>> time_of(std::string_view date, std::string_view time);

  SmiMonitor monitor_;
  std::span<const MonitorColumn> known_;
  TimestampParser timestamps_;
  std::vector<Column> columns_;
  char delimiter_ = ' ';
  std::vector<std::string> early_rows_;  // above the first header
  double misfits_ = 0;                   // those of them that did not fit it
  size_t previous_width_ = 0;            // of the last row, or of its last cell if they are not aligned
  bool is_cut_ = false;
  bool has_dates_ = false;
  TimeOfDayClock clock_;  // for a log with no dates
};

}  // namespace gpuwhy::ingest
