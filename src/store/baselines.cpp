#include "store/baselines.h"

#include "base/safe_text.h"
#include "base/text.h"
#include "os/file.h"
#include "os/output_file.h"

namespace gpuwhy::store {
namespace {

constexpr std::string_view kFormat = "1";

// Any name is one plain file name, and no two share one.
std::string file_name(std::string_view name) {
  std::string escaped;
  for (const char c : name) {
    const bool plain = is_letter(c) || is_digit(c) || c == '-' || c == '_' || (c == '.' && !escaped.empty());
    escaped += plain ? std::string(1, c) : sprint("%{:02X}", static_cast<unsigned char>(c));
  }
  return escaped + ".tsv";
}

std::optional<RunSummary> parse_line(std::string_view line) {
  const auto fields = split(trim(line), '\t');
  // The last field says that the line was written whole.
  if (fields.size() < 4 || fields[0] != kFormat || fields.back() != "end") return std::nullopt;
  RunSummary run{Time{from_seconds(parse_number(fields[1]).value_or(0))}, std::string(fields[2])};
  for (const std::string_view field : std::span(fields).subspan(3)) {
    const auto sides = split(field, '=');
    const auto metric = metric_named(sides.front());
    if (const auto value = parse_number(sides.back()); metric && value > 0.0) run.figures.emplace_back(*metric, *value);
  }
  return run;
}

}  // namespace

Baselines::Baselines(const std::string& folder, std::string_view name)
    : folder_(folder), path_(folder + "/" + file_name(name)) {}

std::vector<RunSummary> Baselines::read() const {
  const std::string text = os::read_file(path_, size_t{1} << 28).value_or("");
  std::vector<RunSummary> runs;
  for (const std::string_view line : split(text, '\n')) {
    if (auto run = parse_line(line)) runs.push_back(std::move(*run));
  }
  return runs;
}

Result<> Baselines::append(const RunSummary& run) const {
  // It begins with a line end, so that it does not join a line that a full disk cut short.
  std::string line = sprint("\n{}\t{:.0f}\t{}", kFormat, to_seconds(run.time), printable(run.hardware));
  for (const auto& [metric, value] : run.figures) line += sprint("\t{}={}", info(metric).name, value);
  const auto written = os::make_folders(folder_).and_then([&] { return os::append_to_file(path_, line + "\tend"); });
  if (!written) return fail("cannot write {}: {}", path_, written.error().message);
  return {};
}

}  // namespace gpuwhy::store
