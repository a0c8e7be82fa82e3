#include "ingest/nvidia_smi/csv/smi_row_reader.h"

#include <algorithm>

#include "base/safe_text.h"
#include "base/text.h"
#include "base/units.h"
#include "ingest/nvidia_smi/csv/smi_headerless.h"
#include "ingest/text/csv_cells.h"
#include "ingest/text/cut_value.h"

namespace gpuwhy::ingest {
namespace {

// So many rows of values with no header among them mean that there is none.
constexpr size_t kRowsWithoutHeader = 200;
constexpr size_t kMostHeldLines = 2000;
constexpr size_t kMostNotes = 20;

bool is_decoration(std::string_view line) {
  return std::ranges::none_of(line, [](char c) { return is_letter(c) || is_digit(c); }) ||
         (line.size() == 5 && line.starts_with("sep="));
}

}  // namespace

Result<> SmiRowReader::start() {
  if (column_list_.empty()) return find_columns();
  return parse_column_list(column_list_).map([&](SmiColumns columns) { use_columns(std::move(columns)); });
}

// Reads ahead to the first header. What it has read is read again as rows.
Result<> SmiRowReader::find_columns() {
  std::vector<std::string> values;
  size_t width = 0;
  while (values.size() < kRowsWithoutHeader) {
    const auto line = read_line();
    if (!line) return fail(line.error());
    if (!*line) break;
    const std::string_view text = (*line)->text;
    if ((*line)->number == 1 && contains(text, std::string_view("\0", 1)))
      return fail("{} is neither text nor a gpuwhy recording", input().name());
    if (held_.size() == kMostHeldLines) {
      if (skipped_++ == 0) first_skipped_ = sprint("line {}: it comes before the header", held_.front().number);
      held_.pop_front();
    }
    held_.push_back({std::string(text), (*line)->number, (*line)->terminated});
    if (auto columns = header_in(text)) {
      use_columns(std::move(*columns));
      return {};
    }
    if (!looks_like_smi_values(cells_) || timestamps_.parse(trim(text))) continue;
    if (values.empty() || cells_.size() == width) values.emplace_back(text);
    if (values.size() == 1) width = cells_.size();
  }
  if (values.empty()) {
    return fail(
        "{} is neither a gpuwhy recording nor a log of a tool that gpuwhy knows: nvidia-smi, DCGM, rocm-smi, "
        "intel_gpu_top, xpu-smi, gpustat, typeperf or the kernel",
        input().name());
  }
  auto columns = infer_columns(input().name(), values);
  if (!columns) return fail(columns.error());
  std::vector<std::string> names;
  for (const SmiColumn& column : *columns) names.push_back(column.name);
  notes_.push_back(sprint("The log has no header. Its values show that the columns are {}.", join(names, ",")));
  use_columns(std::move(*columns));
  return {};
}

std::optional<SmiColumns> SmiRowReader::header_in(std::string_view line) {
  const char delimiter = guess_delimiter(line);
  split_cells(line, delimiter, cells_);
  auto columns = parse_smi_header(cells_);
  if (columns) delimiter_ = delimiter;
  return columns;
}

void SmiRowReader::use_columns(SmiColumns columns) {
  std::vector<std::string> renamed;
  std::vector<std::string> unknown;
  for (const SmiColumn& column : columns) {
    if (column.handwritten) renamed.push_back(sprint("'{}' as {}", column.name, smi_field_name(column)));
    const bool is_smi_field =
        column.added || contains(column.name, ".") || column.name.size() < 2 || columns.size() > 30;
    if (column.role == SmiColumn::Role::Ignored && (!is_smi_field || column.has_unknown_unit))
      unknown.push_back(sprint("'{}'", column.name));
  }
  const auto note = [&](const std::string& text) {
    if (notes_.size() < kMostNotes && std::ranges::find(notes_, text) == notes_.end()) notes_.push_back(text);
  };
  if (!renamed.empty()) note(sprint("Read the header's {}. If that is wrong, pass --columns.", listed(renamed)));
  if (!unknown.empty() && column_list_.empty())
    note(sprint("Did not use {}: {}.", counted(static_cast<double>(unknown.size()), "column"), listed(unknown)));
  parser_ = std::make_unique<SmiRowParser>(std::move(columns), timestamps_);
}

Result<std::optional<Line>> SmiRowReader::read_line() {
  const auto is_header = [](std::string_view text) {
    return contains_any(text, {"utilization.", "memory.used", "power.draw"});
  };
  while (true) {
    auto line = lines_.next();
    if (!line || !*line) return line;
    const auto text = labels_.strip((*line)->text, is_header);
    if (!text) continue;
    (*line)->text = *text;
    return line;
  }
}

Result<std::optional<Line>> SmiRowReader::held_line() {
  current_ = std::move(held_.front());
  held_.pop_front();
  return Line{current_.text, current_.number, current_.terminated};
}

Result<bool> SmiRowReader::next(LogRow& row) {
  while (true) {
    const auto line = held_.empty() ? read_line() : held_line();
    if (!line) return fail(line.error());
    if (!*line) return rows_ > 0 ? Result<bool>(false) : no_rows();
    const auto& [text, number, terminated] = **line;
    if (is_decoration(text)) continue;
    cells_.resize(parser_->columns().size());
    if (terminated && delimiter_ && cells_.size() > 1 && split_plain_cells(text, *delimiter_, cells_)) {
      if (parser_->parse(cells_, row)) return accept(row);
      row = {};
    }
    const char delimiter = delimiter_ ? *delimiter_ : guess_delimiter(text);
    split_cells(text, delimiter, cells_);
    // With one column, a line of Unix time would pass for a value.
    const auto parsed =
        cells_.size() == 1 && timestamps_.parse(cells_.front()) ? fail("it is a date") : parser_->parse(cells_, row);
    if (parsed && (terminated || !is_cut_in_its_last_value())) {
      delimiter_ = delimiter;
      return accept(row);
    }
    row = {};
    const bool looked_like_values = text != header_ && looks_like_smi_values(cells_);
    if (!parsed && take_other_line(text)) continue;
    if (timestamps_.met_ambiguous_date()) {
      return fail(
          "{}, line {}: the date in '{}' could be day/month or month/day. Pass --date-order dmy or --date-order mdy.",
          input().name(), number, shortened(text, 40));
    }
    if (!terminated && rows_ > 0) {
      notes_.push_back(sprint("Left out the last line ({}), which is cut short.", number));
      continue;
    }
    const std::string why =
        looked_like_values ? parsed.error().message : sprint("'{}' is not a row of values", shortened(trim(text), 60));
    if (skipped_++ == 0) first_skipped_ = sprint("line {}: {}", number, why);
    if (looked_like_values && first_misfit_.empty()) first_misfit_ = sprint("line {}: {}", number, why);
  }
}

bool SmiRowReader::accept(LogRow& row) {
  ++rows_;
  if (lines_.may_end_soon() || !held_.empty() || rows_ == 1) previous_last_cell_ = bare(cells_.back());
  if (!complaint_.empty()) row.complaint = take_complaint();
  row.starts_block = std::exchange(starts_block_, false);
  if (block_time_) row.block_time = std::exchange(block_time_, std::nullopt);
  return true;
}

// A header or a date line, which start a block of rows, or a complaint.
bool SmiRowReader::take_other_line(std::string_view text) {
  if (contains(text, "Unable to determine the device handle") && (rows_ > 0 || !header_.empty())) {
    complaint_ = shortened(trim(text), 200);
  } else if (text == header_) {
    starts_block_ = true;
  } else if (const auto time = timestamps_.parse(trim(text.substr(0, text.find_last_not_of(",;\t") + 1)))) {
    starts_block_ = true;
    block_time_ = time;
  } else if (auto columns = header_in(text)) {
    starts_block_ = true;
    header_ = text;
    if (column_list_.empty()) use_columns(std::move(*columns));
  } else {
    // With --columns, a header in the user's own words is expected.
    return !column_list_.empty() && rows_ == 0 && cells_.size() == parser_->columns().size() &&
           !looks_like_smi_values(cells_) &&
           std::ranges::none_of(cells_, [](std::string_view cell) { return !cell.empty() && is_digit(cell.front()); });
  }
  return true;
}

// The whole row goes with a cut value, so a value that only may be cut is kept.
bool SmiRowReader::is_cut_in_its_last_value() const {
  const std::string_view cell = cells_.back();
  // Spreadsheets drop trailing zeros, but also the spaces after nvidia-smi's commas.
  const bool as_nvidia_smi_wrote = cells_.size() > 1 && !cell.empty() && *(cell.data() - 1) == ' ';
  return judge_last_value(cell, previous_last_cell_, {.has_fixed_decimals = as_nvidia_smi_wrote}) == LastValue::Cut;
}

tl::unexpected<Error> SmiRowReader::no_rows() const {
  const std::string& reason = first_misfit_.empty() ? first_skipped_ : first_misfit_;
  if (!complaint_.empty()) return fail("{} has no rows of values, only: {}", input().name(), complaint_);
  if (reason.empty()) return fail("{} has no rows of values", input().name());
  return fail("{} has no row that fits {} ({}). --columns names the columns in order, and _ skips one.", input().name(),
              column_list_.empty() ? "its header" : "--columns", reason);
}

std::vector<std::string> SmiRowReader::notes() const {
  std::vector<std::string> notes = notes_;
  if (std::string note = labels_.note(); !note.empty()) notes.push_back(std::move(note));
  if (parser_->realigned())
    notes.emplace_back(
        "Some rows have extra values in front. They were lined up by their timestamp, and the extra values left out.");
  if (skipped_ > 0)
    notes.push_back(
        sprint("Skipped {}. The first is {}.", counted(static_cast<double>(skipped_), "line"), first_skipped_));
  return notes;
}

}  // namespace gpuwhy::ingest
