// `nvidia-smi --query-gpu=... --format=csv` and home-made tables: their rows, among headers, date lines and whatever
// else got into the file.
#include <algorithm>
#include <utility>

#include "base/safe_text.h"
#include "base/text.h"
#include "base/units.h"
#include "ingest/formats.h"
#include "ingest/nvidia_smi/csv/row_sorter.h"
#include "ingest/nvidia_smi/csv/smi_headerless.h"
#include "ingest/nvidia_smi/csv/smi_row_parser.h"
#include "ingest/table/aligned_columns.h"
#include "ingest/table/column_check.h"
#include "ingest/table/column_notes.h"
#include "ingest/table/header_watch.h"
#include "ingest/table/json_lines.h"
#include "ingest/table/long_form.h"
#include "ingest/table/machine_column.h"
#include "ingest/table/packed_cells.h"
#include "ingest/text/csv_cells.h"
#include "ingest/text/cut_value.h"

namespace gpuwhy::ingest {
namespace {

// So many rows of values with no header among them mean that there is none.
constexpr size_t kRowsWithoutHeader = 200;
constexpr size_t kMostHeldLines = 2000;
constexpr size_t kFewestSampledRows = 8;  // before a log that is still being written is read on
constexpr size_t kMostNotes = 20;

bool marks(std::string_view line) { return contains_any(line, {"utilization.", "memory.used", "power.draw"}); }

using Evidence = TableHeader::Evidence;

// JSON or a Python dict, whose keys can pass for a header.
bool has_quoted_keys(std::string_view line) { return contains(line, "\":") || line.starts_with("{'"); }

Resemblance resembles(std::string_view line) {
  if (has_quoted_keys(line)) return {};
  std::vector<std::string_view> cells;
  split_cells(line, guess_delimiter(line), cells);
  // Aligned rows are not counted: those of dmon look the same, and its header may come late.
  return {.as_header =
              may_be_names(cells) && (read_header(cells, {}).evidence == Evidence::Enough || is_aligned_header(line)),
          .as_row = looks_like_smi_values(cells)};
}

Resemblance resembles_json(std::string_view line) { return {.as_row = is_json_of_gpu_readings(line, {})}; }

bool marks_json(std::string_view line) { return resembles_json(line).as_row; }

Resemblance resembles_pairs(std::string_view line) { return {.as_row = has_pairs_of_gpu_readings(line)}; }

// After a time, "GPU 0:" would pass for a system log's machine and program.
bool marks_dated_pairs(std::string_view line) {
  return !line.empty() && is_digit(line.front()) && contains(line, ": ") && has_pairs_of_gpu_readings(line);
}

bool marks_grafanas(std::string_view line) {
  line = trim(line);
  return line.starts_with(R"("Series";"Time";"Value")") ||
         (line.starts_with(R"("Time")") && contains(line, R"(gpu="")"));
}

bool is_decoration(std::string_view line) {
  return std::ranges::none_of(line, [](char c) { return is_letter(c) || is_digit(c); }) ||
         (line.size() == 5 && line.starts_with("sep="));
}

class CsvParser final : public LogParser, private TableSink {
 public:
  explicit CsvParser(const LogOptions& options)
      : column_list_(options.columns),
        has_interval_(options.interval.has_value()),
        date_order_(options.date_order),
        gpu_count_(options.gpu_count),
        timestamps_(options.date_order),
        grouper_(*this, options.gpu_count) {}

  Result<> start() override {
    hints_.panel = panel_title_in(file_name);
    if (column_list_.empty()) return {};
    if (names_single_columns(column_list_))
      return parse_given_names(std::exchange(column_list_, {})).map([&](auto given) {
        hints_.given = std::move(given);
      });
    may_be_aligned_ = true;
    return header_from_list(column_list_).map([&](TableHeader header) { unchecked_ = std::move(header); });
  }

  Result<bool> take(const Line& line) override {
    if (may_be_aligned_) look_for_aligned_rows(line.text);
    if (form_) return form_->take(line, *this);
    const auto taken = route(line);
    if (!taken) return fail(taken.error());
    return true;
  }

  Result<> stop_looking_ahead() override {
    if (auto flushed = form_ ? form_->flush(false, *this) : Result<>(); !flushed) return flushed;
    while (unchecked_ && sample_.rows.size() >= kFewestSampledRows) {
      if (auto settled = settle_columns(); !settled) return settled;
    }
    return sorter_.flush(false);
  }

  Result<> finish() override {
    if (!form_ && json_lines_ == 1 && held_.size() == 1) {
      if (auto begun = begin_form(json_lines_form()); !begun) return begun;
    }
    if (auto flushed = form_ ? form_->flush(true, *this) : Result<>(); !flushed) return flushed;
    if (!row_parser_ && !unchecked_) {
      if (auto inferred = use_inferred_columns(); !inferred) return inferred;
    }
    while (unchecked_) {
      if (auto settled = settle_columns(); !settled) return settled;
    }
    if (auto flushed = sorter_.flush(true); !flushed) return flushed;
    return has_rows_ ? grouper_.finish(std::move(complaint_)) : refuse_for_no_rows();
  }

  std::vector<std::string> notes() const override {
    std::vector<std::string> notes = notes_;
    if (row_parser_ && row_parser_->realigned()) {
      notes.emplace_back(
          "Some rows have extra values in front. They were lined up by their timestamp, and the extra values left "
          "out.");
    }
    for (const std::string& note : {sorter_.note(), grouper_.note_on_repeats()}) {
      if (!note.empty()) notes.push_back(note);
    }
    return notes;
  }

  std::string gpu_count_note() const override { return grouper_.note(); }

  std::string_view kind() const override {
    if (dialect_ == Dialect::Json && pair_lines_ == 2) return kKeyValueLines.kind;
    return (dialect_ == Dialect::Json ? kJsonLines : dialect_ == Dialect::Grafana ? kGrafanaCsv : kSmiCsv).kind;
  }

 private:
  struct HeldLine {
    std::string text;
    size_t number = 0;
    bool terminated = true;
  };

  Result<> route(const Line& line) {
    if (unchecked_) return sample(line);
    return row_parser_ ? take_under_columns(line) : look_for_columns(line);
  }

  Result<> take_names(std::span<const std::string_view> names, Dialect dialect) override {
    while (unchecked_) {
      if (auto settled = settle_columns(true); !settled) return settled;
    }
    if (dialect == Dialect::Json) notes_.clear();  // these names include the earlier ones
    const std::string text = join({names.begin(), names.end()}, "\t");
    adopt({read_header(names, hints_, dialect), text, '\t'});
    return {};
  }

  Result<> take_cells(const Line& line) override {
    line_number = line.number;
    return route(line);
  }

  // The lines that were held back are given to it, but for its header, which is the line `header_line`.
  Result<> begin_form(std::unique_ptr<TableForm> form, size_t header_line = 0) {
    form_ = std::move(form);
    held_bytes_ = 0;
    for (const HeldLine& line : std::exchange(held_, {})) {
      if (line.number == header_line || is_decoration(line.text)) continue;
      const auto taken = form_->take({line.text, line.number, line.terminated}, *this);
      if (!taken) return fail(taken.error());
      if (!*taken && skipped.count++ == 0)
        skipped.first = sprint("line {}: '{}' is not a row of values", line.number, shortened(trim(line.text), 60));
    }
    return {};
  }

  // With --columns as a list, no header shows how the cells are divided.
  void look_for_aligned_rows(std::string_view text) {
    if (has_rows_ || !sample_.rows.empty()) {
      may_be_aligned_ = false;
    } else if (const size_t width = line_width(); is_aligned_row(text) && !aligned_cells(text, width).empty()) {
      form_ = aligned_form("", width);
      may_be_aligned_ = false;
    }
  }

  size_t line_width() const {
    return unchecked_ ? unchecked_->width() : sets_ ? sets_->width : row_parser_->columns().size();
  }

  void hold(const Line& line) {
    held_.push_back({std::string(line.text), line.number, line.terminated});
    held_bytes_ += line.text.size() + 1;
  }

  // Lines are held back until a header, or enough values, say what the columns are.
  Result<> look_for_columns(const Line& line) {
    if (line.number == 1 && contains(line.text, std::string_view("\0", 1)))
      return refuse_log("is neither text nor a gpuwhy recording");
    if (held_.size() == kMostHeldLines) {
      if (skipped.count++ == 0) skipped.first = sprint("line {}: it comes before the header", held_.front().number);
      held_.pop_front();
    }
    hold(line);
    // One such line may be a job's settings.
    if (is_json_of_gpu_readings(line.text, hints_) && ++json_lines_ == 2) return begin_form(json_lines_form());
    if (has_pairs_of_gpu_readings(line.text)) return ++pair_lines_ == 2 ? begin_form(key_value_form()) : Result<>();
    if (auto header = header_in(line.text)) {
      adopt(std::move(*header));
      return {};
    }
    if (auto form = long_form_under(cells_, guess_delimiter(line.text), date_order_))
      return begin_form(std::move(form), line.number);
    if (const auto* found = is_decoration(line.text) ? nullptr : watch_.see(line.text, line.number, cells_)) {
      const std::vector<std::string_view> names(found->names.begin(), found->names.end());
      TableHeader header = read_header(names, hints_);
      if (header.evidence != Evidence::None) return adopt_from_above(*found, std::move(header));
    }
    if (held_bytes_ > kLongestPreamble) return use_inferred_columns();
    if (!looks_like_smi_values(cells_) || timestamps_.parse(trim(line.text))) return {};
    if (headerless_rows_.empty()) headerless_width_ = cells_.size();
    if (cells_.size() == headerless_width_) headerless_rows_.emplace_back(line.text);
    return headerless_rows_.size() < kRowsWithoutHeader ? Result<>() : use_inferred_columns();
  }

  // A header that only the rows under it have shown to be one.
  Result<> adopt_from_above(const HeaderWatch::Header& found, TableHeader header) {
    const size_t width = found.names.size();
    adopt({std::move(header), found.text, found.is_aligned ? '\t' : guess_delimiter(found.text)});
    if (found.is_aligned) return begin_form(aligned_form(found.text, width), found.line);
    const HeldLine row = std::move(held_.back());
    held_.pop_back();
    return route({row.text, row.number, row.terminated});
  }

  Result<> use_inferred_columns() {
    if (const auto names = watch_.names_of_most_lines(); !names.empty()) {
      const std::vector<std::string_view> cells(names.begin(), names.end());
      return refuse_for_no_readings(read_header(cells, hints_));
    }
    if (headerless_rows_.empty() && watch_.has_mostly_aligned_rows())
      return refuse_log(
          "has no header. Pass --columns with a field for each of its columns, such as timestamp, "
          "utilization.gpu or power.draw, and _ to skip one.");
    if (headerless_rows_.empty()) {
      return refuse_log(
          "is neither a gpuwhy recording nor a log of a tool that gpuwhy knows: nvidia-smi, DCGM, rocm-smi, "
          "amd-smi, intel_gpu_top, xpu-smi, gpustat, tegrastats, GPU-Z, typeperf or the kernel" +
          std::string(
              held_bytes_ > kLongestPreamble
                  ? ". Only its first 4 MiB were searched; if the log starts later, cut off what comes before it."
                  : ""));
    }
    auto columns = infer_columns(headerless_rows_);
    if (!columns) return refuse_log(columns.error().message);
    std::vector<std::string> names;
    for (const SmiColumn& column : *columns) names.push_back(column.name);
    notes_.push_back(sprint("The log has no header. Its values show that the columns are {}.", join(names, ",")));
    unchecked_ = {.columns = std::move(*columns)};
    return settle_columns();
  }

  struct Header {
    TableHeader table;
    std::string_view text;
    char delimiter = ',';
  };

  std::optional<Header> header_in(std::string_view line) {
    const char delimiter = guess_delimiter(line);
    split_cells(line, delimiter, cells_);
    // "utilization.gpu [%]  power.draw [W]" is two names.
    if (!may_be_names(cells_) || has_quoted_keys(line) || (cells_.size() == 1 && contains(cells_[0], "] ")))
      return std::nullopt;
    TableHeader table = read_header(cells_, hints_);
    if (table.evidence != Evidence::Enough) return std::nullopt;
    return Header{std::move(table), line, delimiter};
  }

  void adopt(Header header) {
    header_ = header.text;
    delimiter_ = header.delimiter;
    if (column_list_.empty()) unchecked_ = std::move(header.table);
  }

  // Lines are held back further, until their values have shown whether the columns are what their names say.
  Result<> sample(const Line& line) {
    const std::string_view text = line.text;
    const char delimiter = delimiter_ ? *delimiter_ : guess_delimiter(text);
    split_cells(text, delimiter, cells_);
    const size_t width = unchecked_->width();
    while (cells_.size() > width && cells_.back().empty()) cells_.pop_back();
    const bool has_numbers = text != header_ && std::ranges::any_of(cells_, is_value);
    const bool is_summary = !cells_.empty() && is_one_of(lowercase(cells_.front()),
                                                         {"total", "sum", "mean", "average", "avg", "max", "min"});
    if (has_numbers && !is_summary && cells_.size() >= width && (line.terminated || sample_.rows.empty())) {
      add_to_sample(std::span(cells_).last(width));
      sample_.delimiter = form_ ? delimiter_before_form_ : delimiter;
    } else if (has_numbers && !is_summary && line.terminated && is_short_row()) {
      short_rows_.rows.emplace_back(cells_.begin(), cells_.end());
      short_rows_.delimiter = delimiter;
    } else if (!has_numbers && column_list_.empty() && text != header_ && dialect_of_next() != Dialect::Json &&
               header_in(text)) {
      if (auto settled = settle_columns(true); !settled) return settled;
      line_number = line.number;
      return route(line);
    }
    hold(line);
    const bool wants_more =
        wants_more_rows(unchecked_->columns, sample_) && short_rows_.rows.size() < kRowsWithoutHeader;
    return held_bytes_ <= kLongestPreamble && wants_more ? Result<>() : settle_columns();
  }

  Dialect dialect_of_next() const { return unchecked_ ? unchecked_->dialect : dialect_; }

  void add_to_sample(std::span<const std::string_view> line) {
    const auto& sets = unchecked_->sets;
    if (!sets) {
      sample_.rows.emplace_back(line.begin(), line.end());
      return;
    }
    for (const ColumnSets::Set& set : sets->sets) {
      if (sets->row_of(set, line, row_cells_).value_or(false))
        sample_.rows.emplace_back(row_cells_.begin(), row_cells_.end());
    }
  }

  // A script may name a last column that it never writes. nvidia-smi does not.
  bool is_short_row() const {
    return column_list_.empty() && !unchecked_->sets && sample_.rows.empty() && cells_.size() > 1 &&
           cells_.size() < unchecked_->width() && std::ranges::any_of(unchecked_->columns, &SmiColumn::handwritten) &&
           (short_rows_.rows.empty() ? looks_like_smi_values(cells_) || is_value(cells_.back())
                                     : cells_.size() == short_rows_.rows.front().size());
  }

  void fit_to_short_rows(TableHeader& header) {
    RowSample rows = std::exchange(short_rows_, {});
    if (!sample_.rows.empty() || rows.rows.size() < 2) return;
    const size_t width = rows.rows.front().size();
    header.notes.push_back(
        sprint("The rows have {0} values under {1} names, and were matched to the first {0} names. If that is wrong, "
               "list their columns in order with --columns.",
               width, header.columns.size()));
    header.columns.resize(width);
    sample_ = std::move(rows);
  }

  tl::unexpected<Error> refuse_for_no_readings(TableHeader header) {
    std::ranges::move(header.left_out, std::back_inserter(header.columns));
    return refuse_log(
        join({why_no_column_is_read(header.columns), join(header.notes, " ")}, header.notes.empty() ? "" : "\n  "));
  }

  // Whether the table is read anew, with a column for each value.
  Result<bool> unpack(const TableHeader& header) {
    if (form_ || row_parser_ || header.sets || header_.empty() || !column_list_.empty()) return false;
    PackedTable table{.header = header_, .delimiter = delimiter_.value_or(','), .gpu_count = gpu_count_};
    for (const HeldLine& line : held_) {
      if (line.terminated && line.text != header_) table.lines.emplace_back(line.text);
    }
    auto unpacked = unpacked_form(table, header.columns);
    if (!unpacked) return refuse_log(unpacked.error().message);
    if (!unpacked->form) return false;
    if (!unpacked->note.empty()) notes_.push_back(unpacked->note);
    sample_ = short_rows_ = {};
    delimiter_before_form_ = table.delimiter;
    return begin_form(std::move(unpacked->form)).map([] { return true; });
  }

  // `is_replaced` by another header, which may be of more use.
  Result<> settle_columns(bool is_replaced = false) {
    TableHeader header = std::move(*std::exchange(unchecked_, std::nullopt));
    if (!is_replaced) {
      if (const auto unpacked = unpack(header); !unpacked || *unpacked) return unpacked.map([](bool) {});
    }
    fit_to_short_rows(header);
    SmiColumns& columns = header.columns;
    check_columns(columns, sample_);
    header.notes.push_back(find_machine_column(columns, std::exchange(sample_, {})));
    std::erase(header.notes, "");
    const auto index = std::ranges::find(columns, SmiColumn::Role::Index, &SmiColumn::role);
    sorter_.index_column = index == columns.end() ? "" : index->name;
    if (!is_replaced && !has_rows_ && column_list_.empty() && std::ranges::none_of(columns, has_readings))
      return refuse_for_no_readings(std::move(header));
    for (SmiColumn& column : columns) {
      if (!has_interval_ || column.role != SmiColumn::Role::Elapsed || column.found_unit.empty()) continue;
      column.role = SmiColumn::Role::Ignored;
      column.why_unused = "it has no unit, and --interval is given";
    }
    add_notes_on(header);
    dialect_ = header.dialect;
    sets_ = std::move(header.sets);
    if (sets_) grouper_.never_call_gpus_lost();
    row_parser_ = std::make_unique<SmiRowParser>(std::move(columns), timestamps_);
    headerless_rows_.clear();
    held_bytes_ = 0;
    for (const HeldLine& line : std::exchange(held_, {})) {
      line_number = line.number;
      if (auto taken = route({line.text, line.number, line.terminated}); !taken) return taken;
    }
    return {};
  }

  void add_notes_on(TableHeader& header) {
    header.left_out.insert(header.left_out.begin(), header.columns.begin(), header.columns.end());
    header.notes.push_back(note_on_handwritten(header.columns));
    header.notes.push_back(note_on_unused(header.left_out, !column_list_.empty() || header_.empty()));
    for (const std::string& note : header.notes) {
      if (!note.empty() && notes_.size() < kMostNotes && std::ranges::find(notes_, note) == notes_.end())
        notes_.push_back(note);
    }
  }

  Result<> take_under_columns(const Line& line) {
    if (is_decoration(line.text)) return {};
    if (sets_) return take_line_of_sets(line);
    cells_.resize(row_parser_->columns().size());
    if (line.terminated && delimiter_ && cells_.size() > 1 && split_plain_cells(line.text, *delimiter_, cells_)) {
      if (SmiRow row; row_parser_->parse(cells_, row)) return accept(row);
    }
    return take_unusual_line(line);
  }

  Result<> take_line_of_sets(const Line& line) {
    split_cells(line.text, delimiter_ ? *delimiter_ : guess_delimiter(line.text), cells_);
    while (cells_.size() > sets_->width && cells_.back().empty()) cells_.pop_back();
    if (cells_.size() != sets_->width)
      return take_no_row(line, fail("it has {} values where {} columns are named", cells_.size(), sets_->width));
    if (line.text == header_) return take_no_row(line, fail("it is the header"));
    if (!line.terminated && is_cut_in_its_last_value()) return take_no_row(line, {});
    std::vector<SmiRow> rows;
    Result<> first_misfit;
    for (const ColumnSets::Set& set : sets_->sets) {
      const auto has_values = sets_->row_of(set, cells_, row_cells_);
      if (!has_values) return fail(has_values.error());
      auto parsed = *has_values ? row_parser_->parse(row_cells_, rows.emplace_back()) : Result<>();
      if (parsed) continue;
      rows.pop_back();
      if (first_misfit) first_misfit = std::move(parsed);
    }
    if (!first_misfit && rows.empty()) return take_no_row(line, first_misfit);
    // One GPU's error message must not cost the others' readings.
    if (!first_misfit && skipped.count++ == 0)
      skipped.first = sprint("line {}, for one GPU: {}", line.number, first_misfit.error().message);
    if (rows.size() > 1) rows.front().starts_tick = true;
    for (SmiRow& row : rows) {
      if (auto accepted = accept(row); !accepted) return accepted;
    }
    return {};
  }

  Result<> take_unusual_line(const Line& line) {
    const auto& [text, number, terminated] = line;
    const char delimiter = delimiter_ ? *delimiter_ : guess_delimiter(text);
    split_cells(text, delimiter, cells_);
    SmiRow row;
    // With one column, a line of Unix time would pass for a value.
    const bool is_date = cells_.size() == 1 && timestamps_.parse(cells_.front());
    const auto parsed = is_date ? fail("it is a date") : row_parser_->parse(cells_, row);
    if (parsed && (terminated || !is_cut_in_its_last_value())) {
      delimiter_ = delimiter;
      return accept(row);
    }
    return take_no_row(line, parsed);
  }

  // `parsed` says why it is none, unless it is only cut.
  Result<> take_no_row(const Line& line, const Result<>& parsed) {
    const auto& [text, number, terminated] = line;
    const bool is_json = dialect_ == Dialect::Json;
    const bool is_misfit = !parsed && text != header_ && (is_json || looks_like_smi_values(cells_));
    if (!parsed && !is_json && take_other_line(text)) return {};
    if (timestamps_.met_ambiguous_date()) {
      return fail("the date in '{}' could be day/month or month/day. Pass --date-order dmy or --date-order mdy.",
                  shortened(text, 40));
    }
    if (!terminated && has_rows_) {
      notes_.push_back(sprint("Left out the last line ({}), which is cut short.", number));
      return {};
    }
    const std::string why =
        is_misfit ? parsed.error().message : sprint("'{}' is not a row of values", shortened(trim(text), 60));
    if (skipped.count++ == 0) skipped.first = sprint("line {}: {}", number, why);
    if (is_misfit && first_misfit_.empty()) first_misfit_ = sprint("line {}: {}", number, why);
    return {};
  }

  Result<> accept(SmiRow& row) {
    has_rows_ = true;
    // Nearly always the same length, which makes this a plain copy.
    if (last_cell_above_.size() != cells_.back().size()) last_cell_above_.resize(cells_.back().size());
    cells_.back().copy(last_cell_above_.data(), last_cell_above_.size());
    if (!complaint_.empty()) row.complaint = std::exchange(complaint_, {});
    row.starts_block = std::exchange(starts_block_, false);
    if (block_time_) row.block_time = std::exchange(block_time_, std::nullopt);
    if (!row.time) row.time = prefix_times.at(line_number);
    return sorter_.add(std::move(row));
  }

  // A header or a date line, which start a block of rows, or a complaint.
  bool take_other_line(std::string_view text) {
    if (contains(text, "Unable to determine the device handle") && (has_rows_ || !header_.empty())) {
      complaint_ = shortened(trim(text), 200);
    } else if (text == header_) {
      starts_block_ = true;
    } else if (const auto time = timestamps_.parse(trim(text.substr(0, text.find_last_not_of(",;\t") + 1)))) {
      starts_block_ = true;
      block_time_ = time;
    } else if (auto header = header_in(text)) {
      starts_block_ = true;
      adopt(std::move(*header));
    } else {
      // With --columns, a header in the user's own words is expected.
      return !column_list_.empty() && !has_rows_ && cells_.size() == line_width() && !looks_like_smi_values(cells_) &&
             std::ranges::none_of(cells_,
                                  [](std::string_view cell) { return !cell.empty() && is_digit(cell.front()); });
    }
    return true;
  }

  // The whole row goes with a cut value, so a value that only may be cut is kept.
  bool is_cut_in_its_last_value() const {
    const std::string_view cell = cells_.back();
    // Spreadsheets drop trailing zeros, but also the spaces after nvidia-smi's commas.
    const bool as_nvidia_smi_wrote = cells_.size() > 1 && !cell.empty() && *(cell.data() - 1) == ' ';
    return judge_last_value(cell, bare(last_cell_above_), {.has_fixed_decimals = as_nvidia_smi_wrote}) ==
           LastValue::Cut;
  }

  tl::unexpected<Error> refuse_for_no_rows() {
    const std::string& reason = first_misfit_.empty() ? skipped.first : first_misfit_;
    if (!complaint_.empty()) return refuse_log(sprint("has no rows of values, only: {}", complaint_));
    if (reason.empty()) return refuse_log("has no rows of values");
    return refuse_log(
        sprint("has no row that fits {} ({}). --columns names the columns in order, and _ skips one; or "
               "it names some of them, as NAME=FIELD or NAME=_.",
               column_list_.empty() ? "its header" : "--columns", reason));
  }

  std::string column_list_;  // --columns, if it lists them all
  HeaderHints hints_;
  bool has_interval_;
  DateOrder date_order_;
  std::optional<int> gpu_count_;
  TimestampParser timestamps_;
  RowGrouper grouper_;
  RowSorter sorter_{grouper_};

  // Until the columns are known.
  std::deque<HeldLine> held_;
  size_t held_bytes_ = 0;  // with those that were let go
  std::optional<TableHeader> unchecked_;
  RowSample sample_;
  RowSample short_rows_;
  HeaderWatch watch_;
  size_t json_lines_ = 0;
  size_t pair_lines_ = 0;
  bool may_be_aligned_ = false;
  std::vector<std::string> headerless_rows_;
  size_t headerless_width_ = 0;

  std::unique_ptr<TableForm> form_;   // if the lines are not delimited rows
  char delimiter_before_form_ = ',';  // a comma for the forms that have a decimal point in every country
  Dialect dialect_ = Dialect::Plain;
  std::optional<ColumnSets> sets_;
  std::vector<std::string_view> row_cells_;  // of one of those
  std::unique_ptr<SmiRowParser> row_parser_;
  std::optional<char> delimiter_;
  std::vector<std::string_view> cells_;
  std::string header_;
  std::string last_cell_above_;  // with its padding
  bool has_rows_ = false;

  // For the next row.
  std::string complaint_;
  bool starts_block_ = false;
  std::optional<Timestamp> block_time_;

  std::string first_misfit_;  // the first skipped line that looked like values
  std::vector<std::string> notes_;
};

std::unique_ptr<LogParser> make_parser(const LogOptions& options) { return std::make_unique<CsvParser>(options); }

}  // namespace

const LogFormat kSmiCsv{"nvidia-smi-csv", "nvidia-smi --query-gpu", marks, make_parser, resembles};
const LogFormat kJsonLines{"json-lines", "a table of JSON Lines", marks_json, make_parser, resembles_json};
const LogFormat kKeyValueLines{"key-value-lines", "lines of key=value pairs", has_pairs_of_gpu_readings, make_parser,
                               resembles_pairs,   marks_dated_pairs};
const LogFormat kGrafanaCsv{"grafana-csv", "Grafana's CSV export", marks_grafanas, make_parser};

}  // namespace gpuwhy::ingest
