#include "ingest/format_census.h"

#include <algorithm>

#include "base/text.h"
#include "ingest/kernel/kernel_line.h"
#include "ingest/nvidia_smi/csv/smi_columns.h"
#include "ingest/nvidia_smi/csv/smi_csv.h"
#include "ingest/nvidia_smi/csv/smi_headerless.h"
#include "ingest/text/csv_cells.h"
#include "ingest/text/task_labels.h"
#include "model/faults/fault_scanner.h"

namespace gpuwhy::ingest {
namespace {

using Kind = FormatChoice::Kind;

constexpr size_t kEnoughRows = 50;

struct Census {
  size_t all = 0;
  size_t logged = 0;  // by the kernel
  size_t rows = 0;    // that could be nvidia-smi's CSV
  bool has_header = false;
  bool is_bug_report = false;
  bool is_binary = false;
  std::vector<size_t> marks = std::vector<size_t>(log_formats().size());

  bool is_surely_csv() const { return rows >= kEnoughRows && (has_header || 2 * rows > all); }
};

Census count_lines(std::string_view start) {
  Census census;
  LineReader lines(os::Input::from_bytes("", std::string(start)));
  FaultScanner scanner;
  std::string storage;
  std::vector<std::string_view> cells;
  for (auto line = lines.next(); line && *line && !census.is_bug_report; line = lines.next()) {
    const std::string_view text = (*line)->text.substr(task_label_of((*line)->text).size());
    if (trim(text).empty()) continue;
    ++census.all;
    census.is_bug_report = contains(text, "Start of NVIDIA bug report");
    bool marked = false;
    for (size_t i = 0; i < census.marks.size(); ++i) {
      if (!log_formats()[i]->marks(text)) continue;
      ++census.marks[i];
      marked = true;
    }
    if (marked) continue;
    const KernelLine parts = split_kernel_line(text, storage);
    if (parts.speaker != Speaker::Unknown || parts.message.starts_with("NVRM: ") ||
        scanner.scan(parts.message) != nullptr) {
      ++census.logged;
      continue;
    }
    if (census.all == 1) census.is_binary = contains(text, std::string_view("\0", 1));
    if (contains(text, "\":")) continue;  // JSON, whose keys can pass for a header

    split_cells(text, guess_delimiter(text), cells);
    if (looks_like_smi_values(cells)) ++census.rows;
    census.has_header = census.has_header || parse_smi_header(cells).has_value();
    if (census.is_surely_csv() && std::ranges::max(census.marks) == 0) break;
  }
  return census;
}

template <typename Open>
size_t readings_in(std::string_view start, const Open& open) {
  const auto source = open(os::Input::from_bytes("", std::string(start)));
  size_t count = 0;
  if (!source) return count;
  for (auto sample = (*source)->next(); sample && *sample; sample = (*source)->next()) {
    count += std::ranges::count_if((*sample)->observations, [](const Observation& any) {
      return is_device(*any.entity) && !any.readings.empty();
    });
  }
  return count;
}

// Among those that have left their marks, and nvidia-smi's CSV.
FormatChoice best_of_the_marked(const Census& census, std::string_view start, const LogOptions& options) {
  const auto most_marks = std::ranges::max_element(census.marks);
  FormatChoice best{Kind::Parsed, log_formats()[most_marks - census.marks.begin()]};
  const auto candidates = std::ranges::count_if(census.marks, [](size_t marks) { return marks > 0; });
  if (candidates == 1 && !census.has_header) return best;
  size_t most = 0;
  for (size_t i = 0; i < census.marks.size(); ++i) {
    if (census.marks[i] == 0) continue;
    const LogFormat* format = log_formats()[i];
    const size_t count =
        readings_in(start, [&](auto input) { return open_parsed_log(std::move(input), *format, options); });
    if (count > std::exchange(most, std::max(most, count))) best.parsed = format;
  }
  const auto open_csv = [&](auto input) { return open_smi_csv(std::move(input), options); };
  return census.has_header && readings_in(start, open_csv) > most ? FormatChoice{Kind::SmiCsv} : best;
}

}  // namespace

FormatChoice format_of(std::string_view start, const LogOptions& options) {
  const Census census = count_lines(start);
  const size_t rows = census.rows;
  if (census.is_bug_report) return {Kind::KernelLog};
  if (const size_t marks = std::ranges::max(census.marks); marks > 0 && 10 * marks > census.logged)
    return best_of_the_marked(census, start, options);
  if (census.is_binary || census.is_surely_csv() || (census.has_header && 2 * rows >= census.logged))
    return {Kind::SmiCsv};
  if (2 * rows >= census.all && rows > census.logged) return {Kind::SmiCsv};
  return {census.logged > 0 && (census.logged >= rows || 2 * rows < census.all) ? Kind::KernelLog : Kind::Undecided};
}

}  // namespace gpuwhy::ingest
