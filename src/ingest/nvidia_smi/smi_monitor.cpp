#include "ingest/nvidia_smi/smi_monitor.h"

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "ingest/nvidia_smi/smi_values.h"
#include "ingest/round/logged_values.h"
#include "ingest/text/csv_cells.h"
#include "model/hardware/throttle.h"

namespace gpuwhy::ingest {
namespace {

constexpr size_t kLongestRow = 4096;
constexpr size_t kMostEarlyRows = 256;  // the header comes again within a screenful

// A space where the columns are aligned, as they are without --format csv.
char delimiter_of(std::string_view header) {
  const char delimiter = guess_delimiter(header);
  return header.find(delimiter) == std::string_view::npos ? ' ' : delimiter;
}

std::vector<std::string_view> cells_of(std::string_view line, char delimiter) {
  if (delimiter == ' ') return split_words(line);
  std::vector<std::string_view> cells;
  split_cells(line, delimiter, cells);
  return cells;
}

// In lower case and without the mark in front. None if the line has no such mark.
std::vector<std::string> header_words(std::string_view line) {
  line = trim(line);
  if (line.size() > kLongestRow || (!line.starts_with('#') && !line.starts_with("\"#"))) return {};
  const std::string plain = with_plain_spaces(line);
  std::vector<std::string> words;
  for (const std::string_view cell : cells_of(plain, delimiter_of(plain))) words.push_back(lowercase(cell));
  words.front() = std::string(trim(std::string_view(words.front()).substr(words.front().empty() ? 0 : 1)));
  std::erase(words, "");
  return words;
}

bool has(const std::vector<std::string>& words, std::initializer_list<std::string_view> any) {
  return std::ranges::any_of(words, [&](const std::string& word) { return is_one_of(word, any); });
}

}  // namespace

bool is_monitor_header(std::string_view line, SmiMonitor monitor) {
  const std::vector<std::string> words = header_words(line);
  const auto first = std::ranges::find_if_not(
      words, [](const std::string& word) { return is_one_of(word, {"date", "time", "yyyymmdd", "hh:mm:ss"}); });
  if (first == words.end()) return false;
  const bool lists_processes = has(words, {"pid", "c/g"});
  if (lists_processes != (monitor == SmiMonitor::Processes)) return false;
  if (*first == "idx") return has(words, {"%", "w", "mhz", "mb", "mb/s", "errs", "gpm:%"});
  if (lists_processes) return *first == "gpu" && has(words, {"type"});
  return *first == "gpu" && has(words, {"pwr", "sm", "mclk", "pviol", "fb", "sbecc", "rxpci", "smact", "smutil"});
}

std::vector<std::string> MonitorParser::notes() const {
  std::vector<std::string> notes = SmiListingParser::notes();
  if (misfits_ > 0) notes.push_back(sprint("Skipped {} of numbers above the first header.", counted(misfits_, "line")));
  if (clock_.breaks() > 0) notes.push_back(sprint("Left out {} in the log's times.", counted(clock_.breaks(), "gap")));
  return notes;
}

Result<bool> MonitorParser::take_line(const Line& line) {
  if (line.text.size() > kLongestRow) return false;
  if (is_monitor_header(line.text, monitor_)) return take_header(line.text);
  if (!columns_.empty()) return take_values(line);
  // The top of the log was cut off, so only the next header will say what these are.
  const auto words = split_words(line.text);
  const bool may_be_row = words.size() >= 3 && words[0].find_first_not_of("0123456789:") == std::string::npos &&
                          words[1].find_first_not_of("0123456789:-") == std::string::npos;
  if (!may_be_row || early_rows_.size() == kMostEarlyRows) return false;
  early_rows_.emplace_back(line.text);
  return true;
}

void MonitorParser::end_of_input() {
  if (is_cut_ && (has_emitted() || gpus_.empty())) {
    leave_out();
  } else {
    end_round(std::nullopt);
    if (is_cut_) leave_out();
  }
}

Result<bool> MonitorParser::take_header(std::string_view text) {
  const std::vector<std::string> words = header_words(text);
  if (has(words, {"idx"})) {
    for (size_t i = 0; i < words.size() && i < columns_.size(); ++i) columns_[i].is_percent = words[i] == "%";
    return true;
  }
  delimiter_ = delimiter_of(trim(text));
  has_dates_ = has(words, {"date"});
  columns_.clear();
  for (const std::string& word : words) {
    const auto known = std::ranges::find(known_, word, &MonitorColumn::name);
    columns_.push_back({word, known == known_.end() ? std::nullopt : std::optional(known->metric), word == "pviol"});
  }
  for (const std::string& row : std::exchange(early_rows_, {})) {
    const auto taken = take_values({.text = row});
    if (!taken) return fail(taken.error());
    if (!*taken) ++misfits_;
  }
  return true;
}

Result<bool> MonitorParser::take_values(const Line& line) {
  std::vector<std::string_view> cells = cells_of(line.text, delimiter_);
  while (cells.size() > columns_.size() && cells.back().empty()) cells.pop_back();
  if (cells.empty()) return false;
  // A command can have spaces. It comes last, so the numbers before it are whole.
  const bool has_command = columns_.back().name == "command";
  const bool fits = has_command ? cells.size() >= columns_.size() : cells.size() == columns_.size();
  const size_t width = delimiter_ == ' ' ? cells.back().end() - line.text.begin() : cells.back().size();
  if (!line.terminated && !cells[0].empty() && is_digit(cells[0][0]) && cells.size() <= columns_.size()) {
    is_cut_ = !fits || (!has_command && width < previous_width_ && !is_space(line.text.back()));
    if (is_cut_) return true;
  }
  if (!fits) return false;

  Row row;
  std::optional<int> gpu;
  std::string_view date;
  std::string_view time;
  for (size_t i = 0; i < columns_.size(); ++i) {
    const Column& column = columns_[i];
    if (column.metric) {
      if (!is_smi_value(cells[i])) return false;
      const bool is_share = column.is_percent && is_throttle_reason(*column.metric) && parse_number(cells[i]);
      add_smi_value(row.values, *column.metric, is_share ? sprint("{}%", cells[i]) : std::string(cells[i]));
    }
    if (column.name == "gpu") gpu = parse_id(cells[i]);
    if (column.name == "date") date = cells[i];
    if (column.name == "time") time = cells[i];
    if (column.name == "pid") row.pid = cells[i];
    if (column.name == "type") row.type = cells[i];
    if (column.name == "command") row.command = cells[i];
  }
  if (!gpu) return false;
  row.gpu = *gpu;
  if (!time.empty() && time != "-") {
    const auto stamp = time_of(date, time);
    if (!stamp) return fail(stamp.error());
    if (!*stamp) return false;
    row.time = *stamp;
  }
  previous_width_ = width;
  return take_row(row);
}

Result<std::optional<Timestamp>> MonitorParser::time_of(std::string_view date, std::string_view time) {
  if (!has_dates_) date = "19700101";
  const bool is_packed = date.size() == 8 && std::ranges::all_of(date, is_digit);
  const auto stamp =
      timestamps_.parse(is_packed ? sprint("{}-{}-{} {}", date.substr(0, 4), date.substr(4, 2), date.substr(6), time)
                                  : sprint("{} {}", date, time));
  if (!stamp && timestamps_.met_ambiguous_date()) return refuse_ambiguous_date(date);
  return stamp;
}

// A time with no date gives only the round's length.
void MonitorParser::end_round(const std::optional<Timestamp>& next) {
  if (gpus_.empty()) return;
  const auto time = has_dates_ ? std::nullopt : std::exchange(time_, std::nullopt);
  LogTick& tick = emit();
  if (!time) return;
  const auto of_day = [](const Timestamp& stamp) { return TimeOfDay{stamp.time.time_since_epoch(), 24h}; };
  const bool is_first = !clock_.step_to(of_day(*time));
  const auto step = clock_.advance(of_day(*time));
  if (!is_first) {
    tick.length = step.value_or(1s);
  } else if (next) {
    tick.length = TimeOfDayClock(clock_).advance(of_day(*next)).value_or(1s);  // as long as the second round
  }
}

}  // namespace gpuwhy::ingest
