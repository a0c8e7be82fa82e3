#include <algorithm>
#include <utility>

#include "base/text.h"
#include "ingest/formats.h"
#include "ingest/rocm_smi/rocm_cards.h"
#include "ingest/round/logged_values.h"

// rocm-smi's text: the concise table, and the "GPU[0] : name: value" lines that its --show flags give.
namespace gpuwhy::ingest {
namespace {

constexpr std::string_view kBanner = "ROCm System Management Interface";
constexpr std::string_view kFooter = "End of ROCm SMI Log";

struct FieldLine {
  int card = 0;
  std::string name;
  std::string_view value;
};

std::optional<FieldLine> field_line(std::string_view line) {
  line = trim(line);
  if (!line.starts_with("GPU[")) return std::nullopt;
  const size_t bracket = line.find(']');
  const size_t first = line.find(':');
  if (first == std::string_view::npos || bracket > first) return std::nullopt;
  const auto card = parse_id(line.substr(4, bracket - 4));
  if (!card) return std::nullopt;
  const std::string_view rest = line.substr(first + 1);
  const size_t second = std::min(rest.find(':'), rest.size());
  return FieldLine{*card, lowercase(trim(rest.substr(0, second))), rest.substr(std::min(second + 1, rest.size()))};
}

// Spaces part the columns, but are also within "[0x74a1 : 0x00]", "NPS1, SPX", "Temp (DieEdge)" and "SCLK OD".
std::vector<std::string> columns_in(std::string_view line) {
  std::vector<std::string> columns;
  bool open = false;
  for (const std::string_view word : split_words(line)) {
    const bool continues = open || word.starts_with('(') || word == "OD" || word.starts_with('x');
    if (columns.empty() || !(continues || columns.back().ends_with(','))) columns.emplace_back();
    columns.back() += lowercase(word);
    const size_t bracket = word.find_last_of("[]()");
    if (bracket != std::string_view::npos) open = word[bracket] == '[' || word[bracket] == '(';
  }
  return columns;
}

bool is_header(std::string_view line) {
  line = trim(line);
  return (line.starts_with("GPU ") || line.starts_with("Device ")) && contains(line, " SCLK ") &&
         contains(line, " MCLK ") && contains(line, " Perf");
}

bool marks(std::string_view line) {
  if (is_header(line) || (line.starts_with('=') && contains(line, kBanner))) return true;
  const auto field = field_line(line);
  return field && is_rocm_field(field->name);
}

class RocmTableParser final : public LogParser {
 public:
  Result<bool> take(const Line& line) override {
    const std::string_view text = trim(line.text);
    const auto row_above = std::exchange(row_above_, std::nullopt);
    if (text.starts_with("===")) return take_rule(text);
    if (cards_.take_error(text)) return true;
    if (is_header(text)) return take_header(line);
    if (const auto field = field_line(text)) return take_field(*field, line);
    if (!headings_.empty() && is_digit(text.front())) return take_row(line);
    if (std::exchange(below_header_, false) && contains(text, "(Mem, Compute")) {
      has_names_ = contains(text, "Name (20 chars)");
      if (contains(text, "(Junction)"))
        std::ranges::replace(headings_, std::string("table temp"), std::string("table junction"));
      return true;
    }
    if (row_above && has_names_ && line.terminated && line.text.starts_with(' ')) {
      // A name that fills the column may have been cut.
      return text.size() >= 20 || cards_.set(*row_above, "device name", text).has_value();
    }
    if (constexpr std::string_view kDriver = "Driver version:"; text.starts_with(kDriver) && line.terminated) {
      cards_.set_driver(text.substr(kDriver.size()));
      return true;
    }
    // The sections that are not read. If the footer was lost, the next round's date must still get through.
    return text.starts_with("ROCM-SMI") || (in_output_ && !TimestampParser(DateOrder::DayFirst).parse(text));
  }

  Result<> finish() override {
    cards_.end_round();
    return {};
  }

  std::vector<std::string> notes() const override {
    std::vector<std::string> notes = cards_.notes();
    if (cut_line_ > 0)
      notes.push_back(sprint("Line {} has no newline, so it may have been cut, and was left out.", cut_line_));
    return notes;
  }

 private:
  bool take_rule(std::string_view text) {
    if (!contains_any(text, {kBanner, kFooter})) return in_output_ || !headings_.empty();
    in_output_ = contains(text, kBanner);
    output_has_readings_ = false;
    headings_.clear();
    if (!in_output_) cards_.end_round_if_full();
    return true;
  }

  bool take_header(const Line& line) {
    headings_ = columns_in(line.text);
    for (std::string& heading : headings_) {
      heading =
          contains(heading, "junction") ? "table junction" : sprint("table {}", heading.substr(0, heading.find('(')));
    }
    below_header_ = true;
    has_names_ = false;
    return true;
  }

  Result<bool> take_row(const Line& line) {
    const std::vector<std::string> cells = columns_in(line.text);
    const auto card = parse_id(cells.front());
    if (!card || cells.size() != headings_.size()) return false;
    if (!line.terminated && is_digit(cells.back().back())) return leave_out(line);
    if (std::ranges::any_of(headings_, [&](const std::string& name) { return cards_.has(*card, name); }))
      cards_.end_round();
    for (size_t i = 1; i < cells.size(); ++i) {
      const std::string_view cell = cells[i];
      const bool is_id = is_one_of(headings_[i], {"table ids", "table did", "table [model:revision]"});
      const auto set = is_id ? cards_.set(*card, "device id",
                                          cell.substr(cell.starts_with('[') ? 1 : 0, 6).substr(0, cell.find(',')))
                             : cards_.set(*card, headings_[i], cell);
      if (!set) return fail(set.error());
    }
    row_above_ = card;
    output_has_readings_ = true;
    return true;
  }

  Result<bool> take_field(const FieldLine& field, const Line& line) {
    if (!line.terminated) return leave_out(line);
    if (is_rocm_field(field.name)) {
      // --showallinfo gives the clocks twice.
      if (!(in_output_ && output_has_readings_) && cards_.has(field.card, field.name)) cards_.end_round();
      output_has_readings_ = true;
    }
    if (auto set = cards_.set(field.card, field.name, field.value); !set) return fail(set.error());
    return true;
  }

  bool leave_out(const Line& line) {
    cut_line_ = line.number;
    return true;
  }

  RocmCards cards_{*this};
  bool in_output_ = false;  // between a banner and its footer
  bool output_has_readings_ = false;
  std::vector<std::string> headings_;
  bool below_header_ = false;
  bool has_names_ = false;        // ROCm 6.0 puts each GPU's name below its row
  std::optional<int> row_above_;  // its card
  size_t cut_line_ = 0;
};

std::unique_ptr<LogParser> make_parser(const LogOptions& /*options*/) { return std::make_unique<RocmTableParser>(); }

}  // namespace

const LogFormat kRocmTable{"rocm-smi-table", "rocm-smi", marks, make_parser};

}  // namespace gpuwhy::ingest
