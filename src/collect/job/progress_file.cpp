#include "collect/job/progress_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/safe_text.h"
#include "base/text.h"
#include "base/units.h"
#include "os/posix/descriptor.h"

namespace gpuwhy::collect {
namespace {

constexpr size_t kLongestLine = 4096;
constexpr int kMostChunksPerTick = 256;

// Never waits, as opening a pipe would.
os::UniqueFd open_now(const std::string& path) {
  return os::UniqueFd(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
}

std::optional<Metric> metric_for(std::string_view key) {
  if (key == "tokens") return Metric::JobTokens;
  if (key == "samples") return Metric::JobSamples;
  if (key == "steps") return Metric::JobSteps;
  return std::nullopt;
}

}  // namespace

ProgressFile::ProgressFile(std::string path, int64_t from)
    : path_(std::move(path)), offset_(from >= 0 ? from : os::file_size(path_)) {}

void ProgressFile::read(Observation& job, const os::Clock& clock) {
  if (!file_) file_ = open_now(path_);
  struct stat info{};
  if (file_.get() < 0 || fstat(file_.get(), &info) != 0) return;
  if (info.st_size < offset_) {  // the job has started the file again
    offset_ = 0;
    partial_line_.clear();
  }
  const Duration wall_ahead = os::wall_time() - clock.now();
  std::array<char, 16384> chunk;
  for (int i = 0; i < kMostChunksPerTick && offset_ < info.st_size; ++i) {
    const ssize_t size =
        pread(file_.get(), chunk.data(), std::min<size_t>(chunk.size(), info.st_size - offset_), offset_);
    if (size <= 0) break;
    offset_ += size;
    for (const char c : std::string_view(chunk.data(), size)) {
      if (c == '\n') {
        const std::string line = std::exchange(partial_line_, {});
        if (!phases_.take(line, wall_ahead)) take_line(line);
      } else if (partial_line_.size() < kLongestLine) {
        partial_line_ += c;
      }
    }
  }
  // The totals are as of the last write, not of this tick. That makes the rate exact even for steps slower than a tick.
  if (std::exchange(grew_, false)) {
    const Time written{std::chrono::seconds{info.st_mtim.tv_sec} + Duration{info.st_mtim.tv_nsec / 1000}};
    grew_at_ = std::max(clock.now() - std::max<Duration>(os::wall_time() - written, 0s), grew_at_ + 1ms);
  }
  for (const auto& [metric, total] : totals_) job.add(metric, total, grew_at_);
}

void ProgressFile::take_line(std::string_view line) {
  std::string text = lowercase(line.substr(line.starts_with("\xEF\xBB\xBF") ? 3 : 0));
  // A comma between two pairs, but not one inside a number, which could mean either of two things.
  for (size_t i = 0; i < text.size(); ++i) {
    if ((text[i] == ',' || text[i] == ';') && (i + 1 == text.size() || !is_digit(text[i + 1]))) text[i] = ' ';
  }
  bool understood = trim(text).empty();
  for (const std::string_view word : split_words(text)) {
    const auto sides = split(word, '=');
    const auto metric = metric_for(sides.front());
    const auto amount = parse_number(sides.back());
    if (!metric || !amount || *amount < 0) continue;
    totals_[*metric] += *amount;
    understood = grew_ = true;
  }
  if (!understood && unread_lines_++ == 0) first_unread_ = shortened(line, 60);
}

std::vector<std::string> ProgressFile::notes() const {
  if (!file_) return {sprint("The progress file {} could not be read.", path_)};
  if (unread_lines_ == 0) return {};
  return {sprint("Skipped {} of the progress file with no tokens=N, samples=N or steps=N. The first is '{}'.",
                 counted(unread_lines_, "line"), first_unread_)};
}

}  // namespace gpuwhy::collect
