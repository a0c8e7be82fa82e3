#include "ingest/kernel/kernel_log_reader.h"

#include <algorithm>

#include "base/safe_text.h"
#include "base/text.h"
#include "base/units.h"
#include "ingest/text/timestamp.h"

namespace gpuwhy::ingest {
namespace {

constexpr size_t kMostHosts = 4096;
// Past this many, a storm is thinned. Past twice as many, only new kinds of fault are kept, and at last none.
constexpr size_t kMostFaults = 100'000;
constexpr Duration kThinnedTo = 5s;  // near enough for a storm to stay one occasion
// Lines from different CPUs are a little out of order.
constexpr Duration kDisorder = 30s;
// A step back to later than this is more likely an excerpt than a new boot.
constexpr Duration kEarlyInBoot = 5min;
// No date is earlier than this, and no sum of times since boot is later.
constexpr Time kFirstDate{std::chrono::years{25}};

int year_of(Time time) {
  return static_cast<int>(std::chrono::year_month_day{std::chrono::floor<std::chrono::days>(time)}.year());
}

// Chinese, Japanese and Korean journals number the month: "11月 16".
std::string with_year(std::string_view date, int year) {
  const std::string numbered = replaced(replaced(std::string(date), "月", "-"), "월", "-");
  return sprint("{} {}", year, numbered);
}

}  // namespace

void KernelLogReader::add(std::string_view text, size_t line_number, std::string_view host_name) {
  KernelLine line = split_kernel_line(text, storage_);
  if (line.speaker == Speaker::Other) return;
  if (line.host.empty()) line.host = host_name;
  auto found = hosts_.find(line.host);
  if (found == hosts_.end()) {
    if (hosts_.size() == kMostHosts) {
      ++left_out_;
      return;
    }
    found = hosts_.emplace(line.host, Host{}).first;
  }
  Host& host = found->second;
  follow_boots(host, line, line_number);
  if (contains(line.message, "amdgpu 0")) {
    const std::string address = pci_address_within(line.message);
    host.several_amd_gpus |= !host.amd_address.empty() && host.amd_address != address;
    host.amd_address = address;
  }
  if (auto gpu = gpu_introduced_in(line.message); gpu && introductions_.size() < kMostFaults) {
    Fault moment;
    place(moment, host, line, line_number);
    introductions_.emplace(gpu->first, Introduction{moment.host, moment.time, gpu->second});
  }
  Fault* fault = host.scanner.scan(line.message);
  if (line.speaker == Speaker::Kernel || fault != nullptr || line.message.starts_with("NVRM: ")) ++kernel_lines_;
  if (fault == nullptr) return;
  place(*fault, host, line, line_number);
  if (!is_worth_keeping(*fault, line)) host.scanner.drop_last();
}

void KernelLogReader::follow_boots(Host& host, const KernelLine& line, size_t line_number) {
  if (!line.since_boot) return;
  const Duration before = std::exchange(host.since_boot, line.since_boot).value_or(0s);
  if (*line.since_boot + kDisorder >= before) return;
  host.earlier_boots = std::min<Duration>(host.earlier_boots + before, std::chrono::years{10});
  if (*line.since_boot < kEarlyInBoot && kept_++ < kMostFaults)
    place(*host.scanner.add_fresh_start(), host, line, line_number);
}

void KernelLogReader::place(Fault& fault, const Host& host, const KernelLine& line, size_t line_number) {
  fault.host = replaced(shortened(line.host, 64), " ", "_");
  bool is_complete = false;
  if (const auto date = parse_date(line.date, is_complete)) {
    latest_ = *date;
  } else if (line.since_boot) {
    // Among dated lines, it follows the last of them at the distance that its own clock gives.
    const Duration undated = host.earlier_boots + *line.since_boot;
    const Duration step = undated - std::exchange(latest_undated_, undated);
    latest_ = time_base_ ? latest_ + std::clamp<Duration>(step, 0s, 1h) : Time{undated};
  }
  fault.time = latest_;
  if (is_complete) return;
  fault.written = !line.date.empty() ? replaced(shortened(line.date, 48), "}", "")
                  : line.since_boot  ? sprint("{:.3f} s after boot", to_seconds(*line.since_boot))
                                     : sprint("line {}", line_number);
}

std::optional<Time> KernelLogReader::parse_date(std::string_view date, bool& is_complete) {
  if (date.empty()) return std::nullopt;
  TimestampParser parser;
  if (const auto stamp = parser.parse(date)) {
    const TimeBase base = stamp->zoned ? TimeBase::Utc : TimeBase::Local;
    time_base_ = time_base_.value_or(base);
    is_complete = base == time_base_;
    return stamp->time;
  }
  // The year that puts it nearest to the line before, which carries a log over New Year.
  const Time near = time_base_ ? latest_ : today_ - std::chrono::days{181};
  std::optional<Time> best;
  for (int year = year_of(near) - 1; year <= year_of(near) + 1; ++year) {
    const auto stamp = parser.parse(with_year(date, year));
    if (stamp && (!best || std::chrono::abs(stamp->time - near) < std::chrono::abs(*best - near))) best = stamp->time;
  }
  if (!best) return std::nullopt;
  guessed_year_ = true;
  time_base_ = time_base_.value_or(TimeBase::Local);
  return best;
}

bool KernelLogReader::is_worth_keeping(const Fault& fault, const KernelLine& line) {
  if (kept_ >= kMostFaults) {
    const std::string kind = sprint("{} {} {} {}", fault.host, fault.address, static_cast<int>(fault.kind), fault.code);
    const auto last = last_kept_.find(kind);
    const bool is_repeat =
        last != last_kept_.end() && (kept_ >= 2 * kMostFaults || fault.time - last->second < kThinnedTo);
    if (is_repeat || kept_ >= 3 * kMostFaults) {
      ++left_out_;
      return false;
    }
    last_kept_[kind] = fault.time;
  }
  // A bug report has the same lines from syslog, kern.log and dmesg.
  if (line.since_boot && !fault.line.empty()) {
    const auto hash = [&](std::string_view host) {
      return std::hash<std::string>{}(sprint("{} {} {}", host, line.since_boot->count(), fault.line));
    };
    if (!seen_.insert(hash(line.host)).second) return false;
    seen_.insert(hash(""));
  }
  ++kept_;
  return true;
}

std::vector<Fault> KernelLogReader::take_faults() {
  if (hosts_.size() - hosts_.count("") == 1) only_host_ = replaced(shortened(hosts_.rbegin()->first, 64), " ", "_");
  std::vector<Fault> faults;
  for (auto& [name, host] : hosts_) {
    for (Fault& fault : host.scanner.take()) {
      if (fault.host.empty()) fault.host = only_host_;
      if (fault.address.empty() && !host.several_amd_gpus && vendor_of(fault) == "amd")
        fault.address = host.amd_address;
      faults.push_back(std::move(fault));
    }
  }
  std::ranges::stable_sort(faults, {}, &Fault::time);
  // Undated lines that come before the first date are put just before it.
  const auto dated = std::ranges::lower_bound(faults, kFirstDate, {}, &Fault::time);
  if (dated != faults.begin() && dated != faults.end()) {
    const Duration shift = dated->time - 1h - (dated - 1)->time;
    std::for_each(faults.begin(), dated, [&](Fault& fault) { fault.time += shift; });
  }
  return faults;
}

// The latest before the fault, since a board may have been changed; failing that, the first after it.
std::string KernelLogReader::uuid_of(const Fault& fault) const {
  const Introduction* best = nullptr;
  const auto [first, last] = introductions_.equal_range(fault.address);
  for (auto entry = first; entry != last; ++entry) {
    const Introduction& gpu = entry->second;
    if ((gpu.host.empty() ? only_host_ : gpu.host) != fault.host) continue;
    if (best == nullptr || (gpu.time <= fault.time && (gpu.time >= best->time || best->time > fault.time))) best = &gpu;
  }
  return best == nullptr ? "" : best->uuid;
}

std::vector<std::string> KernelLogReader::notes() const {
  std::vector<std::string> notes{
      sprint("The log has {} from the kernel. A kernel log shows faults, but not how fast a job ran.",
             counted(static_cast<double>(kernel_lines_), "line"))};
  if (guessed_year_)
    notes.emplace_back(
        "The log's dates have no year. --since, --until and JSON assume that they are within the last year.");
  if (left_out_ > 0)
    notes.push_back(sprint("There are too many faults to keep: the counts leave out {} lines.", left_out_));
  return notes;
}

}  // namespace gpuwhy::ingest
