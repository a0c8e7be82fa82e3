#include "collect/host/proc_text.h"

#include <algorithm>
#include <array>

#include "base/safe_text.h"
#include "base/text.h"

namespace gpuwhy::collect {
namespace {

constexpr int64_t kMostCpus = 8192;

}  // namespace

void take_words(std::string_view text, std::span<std::string_view> words) {
  // The kernel writes no control characters here but white space.
  const auto is_blank = [](char c) { return static_cast<unsigned char>(c) <= ' '; };
  const char* next = text.data();
  const char* const end = next + text.size();
  for (std::string_view& word : words) {
    while (next != end && is_blank(*next)) ++next;
    const char* const start = next;
    while (next != end && !is_blank(*next)) ++next;
    word = {start, next};
  }
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

std::optional<ProcStat> parse_proc_stat(std::string_view text) {
  // The name may hold spaces and brackets, so the fields count from the last bracket.
  const size_t open = text.find('(');
  const size_t close = text.rfind(')');
  if (open == std::string_view::npos || close == std::string_view::npos || close < open) return std::nullopt;
  const auto fields = first_words<22>(text.substr(close + 1));
  if (fields.back().empty()) return std::nullopt;
  const auto field = [&](size_t number) { return parse_integer(fields[number - 3]).value_or(0); };  // as in proc(5)
  return ProcStat{.name = printable(text.substr(open + 1, close - open - 1)),
                  .state = fields[0][0],
                  .parent = static_cast<int>(field(4)),
                  .group = static_cast<int>(field(5)),
                  .reaped_faults = field(11),
                  .cpu_ticks = static_cast<double>(field(14)) + static_cast<double>(field(15)),
                  .threads = static_cast<double>(field(20)),
                  .start_ticks = field(22),
                  .resident_pages = static_cast<double>(field(24))};
}

std::optional<std::string_view> line_after(std::string_view text, std::string_view key) {
  for (size_t at = text.find(key); at != std::string_view::npos; at = text.find(key, at + 1)) {
    const std::string_view rest = text.substr(at + key.size());
    if ((at == 0 || text[at - 1] == '\n') && !rest.empty() && is_space(rest.front())) {
      return trim(rest.substr(0, rest.find('\n')));
    }
  }
  return std::nullopt;
}

std::optional<double> number_after(std::string_view text, std::string_view key) {
  auto rest = line_after(text, key);
  return rest ? take_number(*rest) : std::nullopt;
}

std::vector<int> parse_cpu_list(std::string_view text) {
  std::vector<int> cpus;
  for (const std::string_view range : split(trim(text), ',')) {
    const auto ends = split(range, '-');
    const auto first = parse_integer(ends.front());
    const auto last = parse_integer(ends.back());
    if (!first || !last || *last >= kMostCpus || cpus.size() >= kMostCpus) return {};
    for (int64_t cpu = *first; cpu <= *last; ++cpu) cpus.push_back(static_cast<int>(cpu));
  }
  return cpus;
}

std::optional<double> parse_pressure(std::string_view text) {
  const auto line = line_after(text, "some");
  const size_t total = line ? line->find("total=") : std::string_view::npos;
  if (total == std::string_view::npos) return std::nullopt;
  const auto micros = parse_number(line->substr(total + 6));
  return micros ? std::optional(*micros / 1e6) : std::nullopt;
}

std::string_view variable_in(std::string_view environment, std::string_view name) {
  for (size_t at = environment.find(name); at != std::string_view::npos; at = environment.find(name, at + 1)) {
    const std::string_view rest = environment.substr(at + name.size());
    if ((at == 0 || environment[at - 1] == '\0') && rest.starts_with('='))
      return rest.substr(0, rest.find('\0')).substr(1);
  }
  return {};
}

}  // namespace gpuwhy::collect
