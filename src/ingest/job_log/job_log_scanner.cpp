#include "ingest/job_log/job_log_scanner.h"

#include <algorithm>
#include <set>

#include "base/masked_command.h"
#include "base/masked_source.h"
#include "base/safe_text.h"
#include "base/sprint.h"
#include "base/text.h"
#include "ingest/job_log/exit_lines.h"
#include "ingest/job_log/key_words.h"
#include "ingest/job_log/log_text.h"

namespace gpuwhy::ingest {
namespace {

constexpr size_t kMostStreams = 1024;
constexpr size_t kLongestPause = 5000;  // lines of others, between two of one traceback
constexpr size_t kLongestReport = 400;  // lines
constexpr size_t kFewestSteps = 3;
constexpr size_t kLinesToShowSteps = 5000;
constexpr size_t kLongestPrevious = 400;  // bytes
constexpr size_t kLongestJobLine = size_t{16} << 10;
constexpr int kDetailLines = 6;
constexpr int kLargestWorld = 1 << 20;

bool is_a_victims(FailureKind kind) { return kind == FailureKind::PeerGone || kind == FailureKind::CollectiveTimeout; }

// Of two chained exceptions the later is the one that was raised, but it may be only a wrapper or a failed clean-up.
bool says_more_than(const Sighting& later, const Sighting& earlier, Chain chain) {
  if (chain == Chain::Original) return true;
  if (later.failure.kind == FailureKind::Exception) return earlier.failure.kind == FailureKind::Exception;
  return !is_a_victims(later.failure.kind) || is_a_victims(earlier.failure.kind) ||
         contains_any(earlier.failure.message, {"Empty", "StopIteration"});
}

Sighting sighting_of(Traceback traceback) {
  if (auto end = end_in_launchers(traceback)) return *end;
  const FailureKind kind = kind_of_exception(traceback.type, traceback.message);
  const bool is_the_launchers = std::ranges::any_of(
      traceback.frames, [](const LoggedFrame& frame) { return contains(frame.file, "/distributed/elastic/agent"); });
  return {.failure = {.kind = kind,
                      .message = traceback.type + (traceback.message.empty() ? "" : ": ") + traceback.message},
          .frames = std::move(traceback.frames),
          .is_fatal = traceback.is_uncaught || kind == FailureKind::Cancelled,
          .is_the_launchers = is_the_launchers};
}

std::optional<int> world_size_on(std::string_view text) {
  if (const auto size = int_after(text, " nranks "); size && contains(text, "NCCL INFO")) return size;
  if (const auto peers = int_after(text, "is connected to ");
      peers < kLargestWorld && peers && contains(text, "[Gloo]"))
    return *peers + 1;
  if (const auto member = text_after(text, "MEMBER: ")) return int_after(*member, "/");
  for (const std::string_view mark : {" world_size=", " world_size: ", " world size: ", "WORLD_SIZE="}) {
    if (const auto size = int_after(text, mark)) return size;
  }
  return std::nullopt;
}

// "rank3.log", "train_rank_3.err"
std::optional<int> rank_in_name(std::string_view file_name) {
  const std::string name = lowercase(base_name(file_name));
  if (contains_any(name, {"node_rank", "noderank", "local_rank", "lora"})) return std::nullopt;
  std::string_view rest = text_after(name, "rank").value_or("");
  if (rest.starts_with('_') || rest.starts_with('-')) rest.remove_prefix(1);
  const auto rank = take_int(rest);
  return rank >= 0 ? rank : std::nullopt;
}

std::string shown_message(std::string_view message) {
  constexpr size_t kLongestShown = 240;
  // PyTorch goes on with advice, and Gloo begins with the path at which it was built.
  message = message.substr(0, std::min({message.find(" Including non-PyTorch"), message.find(" If reserved"),
                                        message.find(" Of the allocated"), message.find(". This is typically")}));
  std::string text(message);
  const size_t open = text.find(": [");
  const size_t close = text.find("] ", open);
  if (close != std::string::npos && contains(text.substr(open, close - open), "gloo/"))
    text.erase(open + 2, close - open);
  if (text.ends_with('.') && !text.ends_with("..")) text.pop_back();
  return shortened(masked_text(printable(text)), kLongestShown);
}

Failure failure_from(Sighting sighting) {
  Failure failure = std::move(sighting.failure);
  failure.message = shown_message(failure.message);
  failure.host = shortened(masked_text(printable(failure.host)), 64);
  std::vector<FramePtr> frames;
  for (const LoggedFrame& frame : sighting.frames) {
    const bool is_own = origin_of(frame.file) == Origin::Own;
    frames.push_back(make_frame(printable(frame.function),
                                is_own ? masked_text(printable(frame.file)) : printable(frame.file), frame.line,
                                is_own ? masked_source(frame.source) : ""));
  }
  if (!frames.empty()) failure.stack = make_stack(std::move(frames));
  return failure;
}

// A launcher's own errors, and its first word of an exit, say nothing beside what the ranks and its summary say.
void drop_repeats(Sightings& sightings) {
  const auto is_a_ranks = [](const Sighting& one) { return !one.is_the_launchers && one.is_fatal; };
  std::set<int> pids;
  for (const Sighting& one : sightings) {
    if (is_a_ranks(one) && one.failure.pid) pids.insert(*one.failure.pid);
  }
  const bool has_more = std::ranges::any_of(sightings, [](const Sighting& one) { return !one.is_the_launchers; });
  std::erase_if(sightings, [&](const Sighting& one) {
    if (!one.is_the_launchers) return false;
    if (one.failure.pid) return pids.contains(*one.failure.pid);
    return has_more &&
           (one.failure.exit_status || is_a_victims(one.failure.kind) || one.failure.kind == FailureKind::Network);
  });
}

}  // namespace

bool JobLogScanner::is_a_job_log() const { return has_signs_of_a_job_ || steps_ >= kFewestSteps; }

bool JobLogScanner::is_surely_a_job_log() const {
  return has_signs_of_a_job_ || (is_a_job_log() && 10 * steps_ >= std::min(line_, kLinesToShowSteps));
}

void JobLogScanner::add(std::string_view line) {
  ++line_;
  if (may_have_a_key_word(line)) last_of_interest_ = line_;
  if (last_of_interest_ == line_ || smi_errors_.wants_every_line()) smi_errors_.add(line, line_);
  const bool may_be_within = (!streams_.empty() || !reports_.empty()) && line_ - last_of_interest_ <= kLongestReport;
  if (last_of_interest_ == line_ || may_be_within || !attempt_.empty()) {
    line = plain_line(line, storage_);
    // The end of a line of progress bars is what counts, and the start of any other.
    const size_t cut = line.size() > kLongestJobLine && contains(line.substr(0, kLongestPrevious), "%|")
                           ? line.size() - kLongestJobLine
                           : 0;
    read(split(line.substr(cut, kLongestJobLine)));
    return;
  }
  if (line_ <= kLinesToShowSteps && !has_signs_of_a_job_ && contains_any(line, {"oss", "poch", "it/s", "s/it"}))
    steps_ += shows_training(line) ? 1 : 0;
  if (!line.empty()) previous_.assign(line.substr(0, kLongestPrevious));
}

PrefixedLine JobLogScanner::split(std::string_view line) {
  if (auto prefix = prefix_of_traceback(line)) stripper_ = PrefixStripper(std::move(*prefix));
  const StrippedLine stripped = stripper_.strip(line);
  PrefixedLine prefixed = split_prefixes(stripped.text);
  prefixed.writer.place = stripped.writer;
  return prefixed;
}

void JobLogScanner::read(const PrefixedLine& line) {
  if (last_of_interest_ == line_) learn_of_the_job(line);
  const bool is_in_a_report = read_report(line);
  const bool is_in_a_traceback = read_traceback(line);
  const bool has_ended_one = attempt_.at_line(line_) != nullptr;
  const bool is_a_sighting = !has_ended_one && last_of_interest_ == line_ && read_single_line(line);
  if (last_of_interest_ == line_) read_absences(line.text);
  if (!is_in_a_report && !is_in_a_traceback && !is_a_sighting) {
    const bool had_failed = !attempt_.empty();
    attempt_.pass(line.text);
    if (had_failed && attempt_.empty()) counts_ = {};
    if (!has_signs_of_a_job_ && shows_training(line.text)) ++steps_;
  }
  if (!line.text.empty()) previous_.assign(line.text.substr(0, kLongestPrevious));
}

void JobLogScanner::learn_of_the_job(const PrefixedLine& line) {
  const LineWriter& writer = line.writer;
  has_a_launcher_ = has_a_launcher_ || is_from_a_launcher(line.text);
  has_signs_of_a_job_ = has_signs_of_a_job_ || has_a_launcher_ || writer.rank ||
                        contains_any(line.text, {"NCCL INFO", "slurmstepd: ", "srun: ", "wandb: "});
  // torchrun says this as it starts, and no rank runs until it has started on every machine.
  if (contains(line.text, "Setting OMP_NUM_THREADS environment variable for each") && attempt_.has_exits()) restart();
  highest_task_ = std::max(highest_task_, writer.task.value_or(0));
  highest_rank_ = std::max(highest_rank_, writer.rank.value_or(-1));
  if (writer.rank && writer.task && writer.rank != writer.task) ranks_differ_from_tasks_ = true;
  if (writer.rank && writer.local_rank && writer.rank != writer.local_rank) has_several_machines_ = true;
  if (const auto size = world_size_on(line.text); size && size <= kLargestWorld)
    world_size_ = std::max(world_size_, *size);
}

void JobLogScanner::restart() {
  attempt_.restart();
  counts_ = {};
}

void JobLogScanner::keep(Sighting sighting, const LineWriter& writer) {
  Failure& failure = sighting.failure;
  if (!failure.rank) failure.rank = writer.rank;
  if (failure.host.empty() && stripper_.prefix().names_machines()) failure.host = writer.place;
  if (!sighting.task) sighting.task = writer.task;
  if (!sighting.local_rank) sighting.local_rank = writer.local_rank;
  highest_task_ = std::max(highest_task_, sighting.task.value_or(0));
  sighting.line = line_;
  has_signs_of_a_job_ = true;
  attempt_.add(std::move(sighting));
}

// torchrun's summary has a few lines for each rank, and mp.spawn one. Either may quote that rank's traceback next.
bool JobLogScanner::read_report(const PrefixedLine& line) {
  const std::string_view text = line.text;
  std::erase_if(reports_, [&](const auto& entry) { return line_ - entry.second.line > kLongestReport; });
  const auto begin = [&](Sighting end, bool has_traceback) {
    if (reports_.size() < kMostStreams) reports_[line.writer.task] = {std::move(end), line_, has_traceback};
    return true;
  };
  if (const auto index = int_after(text, "-- Process "); index >= 0 && contains(text, "terminated with the following"))
    return begin({.local_rank = index}, true);
  if (const auto host = text_after(text, "  host      : "))
    return begin({.failure = {.host = std::string(host->substr(0, kLongestPrevious))}}, false);
  const auto found = reports_.find(line.writer.task);
  if (found == reports_.end()) return false;
  Sighting& end = found->second.end;
  if (const auto rank = int_after(text, "  rank      :"); rank >= 0) {
    end.failure.rank = rank;
    has_several_machines_ = has_several_machines_ || int_after(text, "local_rank:") != rank;
  } else if (const auto code = int_after(text, "  exitcode  :")) {
    const Failure how = end_with_code(*code);
    std::tie(end.failure.exit_status, end.failure.signal) = std::tie(how.exit_status, how.signal);
    end.failure.pid = int_after(text, "(pid:");
    attempt_.expect_restart(false);
    keep(end, {});
  } else if (contains(text, "  traceback : ")) {
    found->second.has_traceback = contains(text, "Traceback (most");
  } else {
    return false;
  }
  return true;
}

bool JobLogScanner::read_traceback(const PrefixedLine& line) {
  auto found = streams_.find(line.writer);
  if (found == streams_.end()) {
    if (!TracebackReader::may_begin_one(line.text)) return false;
    if (streams_.size() == kMostStreams) {
      std::erase_if(streams_, [&](const auto& entry) {
        return !entry.second.reader.is_within_one() || line_ - entry.second.last_line > kLongestPause;
      });
    }
    if (streams_.size() == kMostStreams) return false;
    found = streams_.try_emplace(line.writer).first;
  }
  Stream& stream = found->second;
  if (line_ - stream.last_line > kLongestPause) stream = {};
  stream.last_line = line_;
  const bool was_within = stream.reader.is_within_one();
  if (auto traceback = stream.reader.add(line.text, previous_)) {
    add_traceback(std::move(*traceback), line.writer, stream);
    return true;
  }
  if (!was_within && !stream.reader.is_within_one()) add_details(line.text, stream);
  const bool is_within = stream.reader.is_within_one();
  if (stream.reader.is_done()) streams_.erase(found);
  return is_within;
}

// NCCL's reason comes a few lines after the exception's own.
void JobLogScanner::add_details(std::string_view text, Stream& stream) {
  Sighting* sighting = stream.wants_details > 0 ? attempt_.at_line(stream.last_sighting) : nullptr;
  if (sighting == nullptr) return;
  --stream.wants_details;
  const FailureKind kind = kind_of_exception("", "NCCL " + std::string(text));
  if (kind == FailureKind::Exception || sighting->failure.kind == FailureKind::Network) return;
  sighting->failure.kind = kind;
  sighting->failure.message = "NCCL error: " + std::string(text.substr(0, kLongestPrevious));
}

void JobLogScanner::add_traceback(Traceback traceback, const LineWriter& writer, Stream& stream) {
  has_signs_of_a_job_ = true;
  if (traceback.is_harmless) return;
  const Chain chain = traceback.chain;
  stream.wants_details = contains(traceback.message, "NCCL error") ? kDetailLines : 0;
  if (traceback.type.ends_with("ChildFailedError")) attempt_.expect_restart(false);
  Sighting sighting = sighting_of(std::move(traceback));
  if (Sighting* earlier = chain == Chain::None ? nullptr : attempt_.at_line(stream.last_sighting);
      earlier != nullptr && !sighting.is_the_launchers) {
    earlier->is_fatal = earlier->is_fatal || sighting.is_fatal;
    if (!says_more_than(sighting, *earlier, chain)) return;
    std::tie(earlier->failure.kind, earlier->failure.message) =
        std::tie(sighting.failure.kind, sighting.failure.message);
    // A worker's own frames may all be in a library.
    if (chain != Chain::Original || earlier->frames.size() > kLongestReport) earlier->frames.clear();
    std::ranges::move(sighting.frames, std::back_inserter(earlier->frames));
    return;
  }
  if (const auto report = reports_.find(writer.task); report != reports_.end() && report->second.has_traceback) {
    const Sighting& end = report->second.end;
    std::tie(sighting.failure.rank, sighting.local_rank) = std::tie(end.failure.rank, end.local_rank);
    sighting.is_fatal = true;
    reports_.erase(report);
  } else if (writer.rank && attempt_.has_exit_of(*writer.rank)) {
    restart();
  }
  stream.last_sighting = line_;
  keep(std::move(sighting), writer);
}

void JobLogScanner::read_absences(std::string_view text) {
  for (const int rank : ranks_said_to_be_absent(text))
    keep({.failure = {.kind = FailureKind::Absent, .rank = rank, .message = std::string(trim(text))}}, {});
}

bool JobLogScanner::read_single_line(const PrefixedLine& line) {
  if (line.writer.rank) counts_.add(line.text, *line.writer.rank, line_);
  if (contains(line.text, "attempts left; will restart worker group")) attempt_.expect_restart(true);

  if (Sightings exits = exits_on(line.text); !exits.empty()) {
    for (Sighting& exit : exits) {
      if (exit.is_the_launchers) attempt_.expect_restart(true);
      keep(std::move(exit), {});
    }
    return true;
  }
  auto error = native_error_on(line.text);
  if (auto exception = error ? std::nullopt : exception_on(line.text); exception && !streams_.contains(line.writer)) {
    // With no traceback, only an error that is known to end jobs counts.
    Sighting alone = sighting_of(std::move(*exception));
    if (alone.failure.kind != FailureKind::Exception) error = std::move(alone);
  }
  if (!error) return false;
  // The number on the watchdog's line is the rank's within its group, which is the job's in the default group.
  if (!line.writer.rank && !line.writer.pid && contains_any(line.text, {"default_pg", "[PG 0 "}))
    error->failure.rank = int_after(line.text, " Rank ");
  keep(std::move(*error), line.writer);
  return true;
}

void JobLogScanner::give_ranks(Sightings& sightings, std::string_view file_name) const {
  const bool tasks_are_ranks = !has_a_launcher_ && !ranks_differ_from_tasks_ && highest_task_ > 0 &&
                               highest_rank_ <= std::max(highest_task_, world_size_ - 1);
  const bool is_one_machine = !has_several_machines_ && highest_task_ == 0;
  std::map<int, int> pids;
  for (Sighting& sighting : sightings) {
    std::optional<int>& rank = sighting.failure.rank;
    if (!rank && is_one_machine && sighting.local_rank >= 0) rank = sighting.local_rank;
    if (!rank && tasks_are_ranks) rank = sighting.task;
    if (!rank && !has_a_launcher_ && !sighting.frames.empty()) rank = rank_in_name(file_name);
    // A second PID would start a new attempt, apart from the errors that came with none.
    std::optional<int>& pid = sighting.failure.pid;
    if (rank && pid && pids.try_emplace(*rank, *pid).first->second != *pid) pid.reset();
    if (world_size_ > std::max({highest_rank_, rank.value_or(0), 1})) sighting.failure.world_size = world_size_;
  }
}

JobLogFindings JobLogScanner::finish(std::string_view file_name, bool has_readings) {
  Sightings sightings = attempt_.conclude();
  drop_repeats(sightings);
  std::ranges::move(counts_.sightings(), std::back_inserter(sightings));
  give_ranks(sightings, file_name);
  JobLogFindings found;
  if (const auto& survived = attempt_.survived()) {
    const std::string message = shown_message(survived->failure.message);
    found.notes.push_back(sprint("The job continued after the error on line {}{}, so that error is ignored.",
                                 survived->line, message.empty() ? "" : sprint(" ({})", shortened(message, 80))));
  }
  if (!sightings.empty() && std::ranges::none_of(sightings, &Sighting::is_fatal)) {
    found.notes.push_back(
        sprint("The error on line {} may have been caught by the job. It is reported because no work follows it.",
               sightings.front().line));
  }
  for (Sighting& sighting : sightings) found.failures.push_back(failure_from(std::move(sighting)));
  smi_errors_.finish({has_readings, is_a_job_log(), !found.failures.empty()}, found.smi_errors, found.notes);
  found.is_only_smi_errors = !found.smi_errors.empty() && !is_a_job_log();
  return found;
}

}  // namespace gpuwhy::ingest
