#include <algorithm>

#include "base/text.h"
#include "ingest/amd_smi/amd_cells.h"
#include "ingest/formats.h"
#include "ingest/round/logged_values.h"
#include "ingest/text/csv_cells.h"

// The table of `amd-smi monitor`.
namespace gpuwhy::ingest {
namespace {

// In lower case. Empty if the line is not the head of one of amd-smi's tables.
std::vector<std::string> headings_in(std::string_view line) {
  line = without_padding(line);
  if (!line.starts_with("GPU") && !line.starts_with("TIMESTAMP")) return {};
  const std::string plain = with_plain_spaces(line);
  if (std::ranges::any_of(plain, [](char c) { return c >= 'a' || c == ',' || c == ':'; })) return {};
  std::vector<std::string> headings;
  for (const std::string_view word : split_words(plain)) headings.push_back(lowercase(word));
  if (headings.size() < 2 || headings[headings[0] == "timestamp" ? 1 : 0] != "gpu") return {};
  return headings;
}

// Each of monitor's flags begins its columns with one of these.
bool is_monitors(const std::vector<std::string>& headings) {
  const auto first = std::ranges::find_if(
      headings, [](const std::string& name) { return !is_one_of(name, {"timestamp", "gpu", "xcp"}); });
  if (first == headings.end()) return false;
  // Other tables begin with these words too, but go on with words of their own.
  const auto is_known = [](const std::string& name) { return find_amd_field("", name) || name.ends_with("_usage"); };
  if (is_one_of(*first, {"power", "gpu_temp", "hotspot_temp", "mem_util", "mem%"}))
    return first + 1 == headings.end() || (is_known(first[1]) && first[1] != "mem" && first[1] != "power");
  return is_one_of(*first, {"gpu_t", "gfx_util", "gfx_clk", "gfx_clock", "gfx%", "enc_util", "enc%", "dec_util", "dec%",
                            "single_ecc", "correctable_ecc", "vram_used", "gtt_used", "pcie_tx", "pviol"});
}

bool marks(std::string_view line) { return is_monitors(headings_in(line)); }

class AmdMonitorParser final : public LogParser {
 public:
  Result<bool> take(const Line& line) override {
    if (is_amd_smi_chatter(line.text) || trim(line.text) == "PROCESS INFO:") return true;
    if (auto headings = headings_in(line.text); !headings.empty()) {
      in_other_table_ = !is_monitors(headings);
      if (!in_other_table_) headings_ = std::move(headings);
      return true;
    }
    if (headings_.empty()) return false;
    std::vector<std::string> cells = amd_cells_in(line.text);
    const size_t gpu_column = headings_[0] == "timestamp" ? 1 : 0;
    const auto index = cells.size() > gpu_column + 1 ? parse_device_number(cells[gpu_column]) : std::nullopt;
    if (!index) return false;
    if (in_other_table_) return true;
    if (cells.size() != headings_.size()) return false;
    if (!line.terminated && is_digit(cells.back().back())) {
      cells.back().clear();
      cut_line_ = line.number;
    }
    if (auto begun = rounds_.begin_record(*index); !begun) return fail(begun.error());
    for (size_t i = 0; i < cells.size(); ++i) take_cell(headings_[i], cells[i]);
    return true;
  }

  Result<> finish() override {
    rounds_.end_round();
    return {};
  }

  std::vector<std::string> notes() const override {
    std::vector<std::string> notes = rounds_.notes();
    if (cut_line_ > 0) {
      notes.push_back(
          sprint("Line {} has no newline, so its last value may have been cut, and was left out.", cut_line_));
    }
    return notes;
  }

 private:
  void take_cell(const std::string& heading, const std::string& cell) {
    if (heading == "timestamp") {
      if (const auto time = timestamps_.parse(cell)) rounds_.set_time(*time);
    } else if (heading == "vram_usage") {
      set_amd_pair(rounds_, "vram_used", "vram_total", cell);
    } else if (heading == "gtt_usage") {
      set_amd_pair(rounds_, "gtt_used", "gtt_total", cell);
    } else {
      rounds_.set("", heading, cell);
    }
  }

  AmdRounds rounds_{*this};
  TimestampParser timestamps_;
  std::vector<std::string> headings_;
  bool in_other_table_ = false;  // such as that of processes
  size_t cut_line_ = 0;
};

std::unique_ptr<LogParser> make_parser(const LogOptions& /*options*/) { return std::make_unique<AmdMonitorParser>(); }

}  // namespace

const LogFormat kAmdMonitor{"amd-smi-monitor", "amd-smi monitor", marks, make_parser};

}  // namespace gpuwhy::ingest
