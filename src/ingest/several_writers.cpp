#include "ingest/several_writers.h"

#include <algorithm>
#include <set>

#include "base/safe_text.h"
#include "base/text.h"
#include "base/units.h"
#include "ingest/round/logged_values.h"

namespace gpuwhy::ingest {
namespace {

constexpr size_t kMostWriters = 1024;
constexpr size_t kMostHeldLines = 16;  // of each stranger
constexpr size_t kLongestHeldLine = 1024;
constexpr size_t kMostReadAhead = size_t{1} << 16;  // observations
constexpr size_t kMostTicksAhead = 3;               // of a writer that keeps the others waiting
constexpr size_t kMostNotes = 20;

size_t weight_of(const WriterLog& log) { return log.observations() + log.ticks().size(); }

// Two containers may list one GPU under its UUID.
void drop_repeated_entities(LogTick& round) {
  std::set<std::string> seen;
  std::erase_if(round.observations, [&](const Observation& one) {
    return one.entity->id.starts_with("GPU-") && !seen.insert(one.entity->id).second;
  });
}

}  // namespace

SeveralWriters::SeveralWriters(const std::string& name, const LogFormat& format, LogOptions options,
                               const SharedPrefix& prefix)
    : name_(name),
      format_(format),
      options_(std::move(options)),
      are_machines_(prefix.names_machines()),
      are_tasks_(prefix.has(PrefixKind::Task)),
      has_headings_(prefix.has_headings()),
      dates_(options_.date_order) {}

template <typename Step>
void SeveralWriters::run(Writer& writer, const Step& step) {
  if (writer.error || writer.is_left_out) return;
  observations_ -= weight_of(*writer.log);
  if (const Result<> done = step(*writer.log); !done) writer.error = done.error();
  observations_ += weight_of(*writer.log);
  writer.has_ticked = writer.has_ticked || !writer.log->ticks().empty();
}

Result<> SeveralWriters::take(const Line& line, const StrippedLine& stripped) {
  if (has_headings_) share_date_above_heading(line, stripped);
  if (trim(line.text).empty() || (stripped.writer.empty() && take_for_all(line, stripped))) return {};
  const auto found = writers_.find(stripped.writer);
  if (found == writers_.end()) return take_of_a_stranger(line, stripped);
  run(found->second, [&](WriterLog& log) { return log.take(line, stripped.time); });
  // A parser that still holds its first rows back would fall behind the others for good.
  if (observations_ >= kMostReadAhead && !std::exchange(has_filled_, true)) return stop_looking_ahead();
  return found->second.error ? check() : Result<>();
}

// A script may write the date or the header itself, and then ask the machines.
bool SeveralWriters::take_for_all(const Line& line, const StrippedLine& stripped) {
  const bool is_date = dates_.parse(trim(line.text)).has_value();
  if (!is_date && (format_.resembles == nullptr || !format_.resembles(line.text).as_header)) return false;
  (is_date ? date_ : header_) = HeldLine{std::string(line.text), line.number, stripped.time};
  for (auto& [name, writer] : writers_) run(writer, [&](WriterLog& log) { return log.take(line, stripped.time); });
  return true;
}

// It is the whole round's, though it stands under the last machine's heading.
void SeveralWriters::share_date_above_heading(const Line& line, const StrippedLine& stripped) {
  constexpr size_t kLongestDate = 48;
  if (stripped.is_heading && dates_.parse(trim(above_.text)))
    take_for_all({above_.text, above_.number}, {.time = above_.time});
  if (stripped.is_heading || !trim(line.text).empty())
    above_ = {std::string(line.text.size() > kLongestDate ? "" : line.text), line.number, stripped.time};
}

Result<> SeveralWriters::take_of_a_stranger(const Line& line, const StrippedLine& stripped) {
  const Resemblance as = format_.resembles == nullptr ? Resemblance{} : format_.resembles(line.text);
  const bool runs_the_tool =
      format_.resembles == nullptr ? format_.marks_whole_or_part(line.text) : as != Resemblance{};
  if (strangers_.size() == kMostWriters && !strangers_.contains(stripped.writer)) {
    for (const HeldLine& held : strangers_.begin()->second) skip(held);
    strangers_.erase(strangers_.begin());
  }
  const auto stranger = strangers_.try_emplace(std::string(stripped.writer)).first;
  std::deque<HeldLine>& held = stranger->second;
  if (!runs_the_tool) {
    held.push_back({std::string(line.text.substr(0, kLongestHeldLine)), line.number, stripped.time});
    if (held.size() <= kMostHeldLines) return {};
    skip(held.front());
    held.pop_front();
    return {};
  }
  if (has_popped_ && are_tasks_) {
    has_other_tasks_ = true;
    return {};
  }
  if (writers_.size() == kMostWriters) return fail("{} has the lines of more than {} machines", name_, kMostWriters);
  if (date_) held.push_front(*date_);
  if (header_ && !as.as_header) held.push_front(*header_);
  if (as.as_header) header_ = {std::string(line.text), line.number, stripped.time};
  const std::string name = kept_text(stripped.writer);
  Writer& writer = writers_.try_emplace(stranger->first, Writer{name, nullptr, MachinePlacer(name)}).first->second;
  writer.log = std::make_unique<WriterLog>(name_, format_, options_);
  writer.is_named = !name.empty() && !are_tasks_ && (are_machines_ || has_popped_);
  run(writer, [](WriterLog& log) { return log.parser().start(); });
  for (const HeldLine& one : held)
    run(writer, [&](WriterLog& log) { return log.take({one.text, one.number}, one.time); });
  run(writer, [&](WriterLog& log) { return log.take(line, stripped.time); });
  strangers_.erase(stranger);
  return check();
}

void SeveralWriters::skip(const HeldLine& line) {
  if (skipped_.count++ == 0)
    skipped_.first = sprint("line {}: '{}' is not from {}", line.number, shortened(trim(line.text), 60), format_.title);
}

Result<> SeveralWriters::check() const {
  const auto has_failed = [](const auto& entry) { return entry.second.error || entry.second.is_left_out; };
  if (!std::ranges::all_of(writers_, has_failed)) return {};
  const auto first = std::ranges::find_if(writers_, [](const auto& entry) { return entry.second.error.has_value(); });
  return first == writers_.end() ? Result<>() : fail(*first->second.error);
}

Result<> SeveralWriters::stop_looking_ahead() {
  for (auto& [name, writer] : writers_) run(writer, [](WriterLog& log) { return log.stop_looking_ahead(); });
  return check();
}

Result<> SeveralWriters::finish() {
  for (const auto& [name, held] : std::exchange(strangers_, {})) {
    for (const HeldLine& line : held) skip(line);
  }
  for (auto& [name, writer] : writers_) run(writer, [](WriterLog& log) { return log.finish(); });
  return check();
}

bool SeveralWriters::knows_what_follows(bool would_wait) const {
  if (observations_ >= kMostReadAhead) return true;
  if (!would_wait || !has_ticks()) return false;
  bool all_know = true;
  for (const auto& [name, writer] : writers_) {
    if (writer.error || writer.is_left_out) continue;
    if (writer.log->ticks().size() >= kMostTicksAhead) return true;
    all_know = all_know && writer.log->knows_what_follows();
  }
  return all_know;
}

void SeveralWriters::choose_one_task() {
  const Writer& chosen =
      std::ranges::max_element(writers_, {}, [](const auto& entry) { return weight_of(*entry.second.log); })->second;
  for (auto& [name, writer] : writers_) {
    if (&writer == &chosen) continue;
    writer.is_left_out = true;
    has_other_tasks_ = has_other_tasks_ || !writer.error;
    observations_ -= weight_of(*writer.log);
    while (!writer.log->ticks().empty()) writer.log->pop();
  }
}

const SeveralWriters::Writer* SeveralWriters::earliest() const {
  const Writer* first = nullptr;
  for (const auto& [name, writer] : writers_) {
    if (writer.log->ticks().empty()) continue;
    const auto& time = writer.log->next_time();
    if (first == nullptr || (time && (!first->log->next_time() || time->time < first->log->next_time()->time)))
      first = &writer;
  }
  return first;
}

// A round has the earliest tick, and each other writer's next one unless that belongs to a later round.
LogTick SeveralWriters::pop() {
  if (!std::exchange(has_popped_, true)) {
    if (are_tasks_) choose_one_task();
    const auto may_tick = [](const auto& entry) { return !entry.second.error && !entry.second.is_left_out; };
    const bool are_several = std::ranges::count_if(writers_, may_tick) > 1;
    for (auto& [name, writer] : writers_) writer.is_named = writer.is_named || (are_several && !name.empty());
  }
  const Writer& first = *earliest();
  const std::deque<LogTick>& ticks = first.log->ticks();
  LogTick round{.time = ticks[0].time, .length = ticks[0].length};
  const auto step =
      round.time && ticks.size() > 1 && ticks[1].time ? ticks[1].time->time - round.time->time : first.step;
  for (auto& [name, writer] : writers_) {
    if (writer.log->ticks().empty()) continue;
    const auto& time = writer.log->next_time();
    const bool is_later =
        time && round.time && step && time->time > round.time->time && time->time - round.time->time >= *step * 9 / 10;
    if (!is_later) add_to_round(writer, round);
  }
  if (writers_.size() > 1) drop_repeated_entities(round);
  return round;
}

void SeveralWriters::add_to_round(Writer& writer, LogTick& round) {
  LogTick tick = writer.log->pop();
  observations_ -= tick.observations.size() + 1;
  if (const auto& next = writer.log->next_time(); next && tick.time) writer.step = next->time - tick.time->time;
  if (writer.is_named) writer.placer.place(tick);
  std::ranges::move(tick.observations, std::back_inserter(round.observations));
  std::ranges::move(tick.events, std::back_inserter(round.events));
  round.names_its_gpus = round.names_its_gpus && tick.names_its_gpus;
}

std::optional<Timestamp> SeveralWriters::next_time() const {
  if (const Writer* first = earliest()) return first->log->next_time();
  for (const auto& [name, writer] : writers_) {
    if (!writer.is_left_out && writer.log->next_time()) return writer.log->next_time();
  }
  return std::nullopt;
}

const LogParser& SeveralWriters::first_parser() const {
  return std::ranges::find_if(writers_, [](const auto& entry) { return entry.second.has_ticked; })
      ->second.log->parser();
}

std::string SeveralWriters::note_on_writers() const {
  std::vector<std::string> names;
  for (const auto& [name, writer] : writers_) {
    if (writer.has_ticked && !writer.is_left_out) names.push_back(writer.name);
  }
  if (has_other_tasks_ && !names.empty()) {
    return sprint(
        "Several tasks wrote such lines, and only those {} were read. To read all, give each task a file of its own.",
        names.front().empty() ? "with no label" : sprint("labelled '{}'", names.front()));
  }
  if (are_machines_ || names.size() < 2) return "";
  if (has_headings_) return sprint("The output is under {} headings, and each is read as a machine.", names.size());
  return sprint(
      "The lines have {} labels, and each is read as a machine of its own. A GPU that two of them list counts twice, "
      "unless the log has its UUID.",
      names.size());
}

std::vector<std::string> SeveralWriters::notes(SkippedLines& skipped) const {
  std::vector<std::string> notes;
  const auto add = [&](std::string note) {
    if (!note.empty() && notes.size() < kMostNotes && std::ranges::find(notes, note) == notes.end())
      notes.push_back(std::move(note));
  };
  add(note_on_writers());
  for (const auto& [name, writer] : writers_) {
    if (writer.is_left_out) continue;
    if (writer.error) {
      add(sprint("Left out {} lines labelled '{}': {}", writer.has_ticked ? "the later" : "the", writer.name,
                 as_sentence(writer.error->message)));
      continue;
    }
    const LogParser& parser = writer.log->parser();
    std::ranges::for_each(parser.notes(), add);
    add(parser.gpu_count_note());
    if (skipped.count == 0) skipped.first = parser.skipped.first;
    skipped.count += parser.skipped.count;
  }
  return notes;
}

}  // namespace gpuwhy::ingest
