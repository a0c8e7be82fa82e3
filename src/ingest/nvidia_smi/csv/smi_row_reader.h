#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "ingest/log_options.h"
#include "ingest/nvidia_smi/csv/smi_row_parser.h"
#include "ingest/text/line_reader.h"
#include "ingest/text/task_labels.h"

namespace gpuwhy::ingest {

// The rows of an nvidia-smi CSV log, from among its headers, date lines and whatever else got into the file.
class SmiRowReader {
 public:
  SmiRowReader(std::unique_ptr<os::Input> input, const LogOptions& options)
      : lines_(std::move(input)), column_list_(options.columns), timestamps_(options.date_order) {}
  SmiRowReader(const SmiRowReader&) = delete;
  SmiRowReader& operator=(const SmiRowReader&) = delete;

  // Finds out what the columns are.
  Result<> start();

  // Into an empty row. False at the end; fails at the end of a file that gave no row.
  Result<bool> next(LogRow& row);

  // One that no row has followed.
  std::string take_complaint() { return std::exchange(complaint_, {}); }

  std::vector<std::string> notes() const;
  const os::Input& input() const { return lines_.input(); }

 private:
  struct HeldLine {
    std::string text;
    size_t number;
    bool terminated;
  };

  Result<std::optional<Line>> read_line();
  Result<std::optional<Line>> held_line();
  bool accept(LogRow& row);
  Result<> find_columns();
  std::optional<SmiColumns> header_in(std::string_view line);
  void use_columns(SmiColumns columns);
  bool take_other_line(std::string_view text);
  bool is_cut_in_its_last_value() const;
  tl::unexpected<Error> no_rows() const;

  LineReader lines_;
  TaskLabels labels_;
  std::string column_list_;
  TimestampParser timestamps_;
  std::deque<HeldLine> held_;  // read ahead in search of a header
  HeldLine current_;
  std::optional<char> delimiter_;
  std::vector<std::string_view> cells_;
  std::unique_ptr<SmiRowParser> parser_;
  std::string header_;
  std::string complaint_;
  std::string previous_last_cell_;
  bool starts_block_ = false;
  std::optional<Timestamp> block_time_;

  size_t rows_ = 0;
  size_t skipped_ = 0;
  std::string first_skipped_;
  std::string first_misfit_;  // the first skipped line that looked like values
  std::vector<std::string> notes_;
};

}  // namespace gpuwhy::ingest
